local etude = require("etude")
local nn = etude.nn

-- Neighbouring pixels and channels are correlated, and the mean is not 0, as in photos.
local function smooth_images(channels)
  return etude.rand({ 40, channels, 9, 7 }):cumsum(2):cumsum(4)
end

local function largest(tensor)
  return tensor:abs():max():item()
end

describe("nn.WhiteningConv2d", function()
  before_each(function()
    etude.seed(0)
  end)

  it("gives outputs of mean 0 and identity covariance, and their negatives", function()
    for _, kernel in ipairs({ 1, 2, 3, { 1, 2 } }) do
      local images = smooth_images(3)
      local layer = nn.WhiteningConv2d(3, kernel, { eps = 1e-9 }):fit(images)
      local count = layer.out_channels // 2
      local outputs = layer(images):movedim(2, 1):flatten(2):double()
      local first, second = table.unpack(outputs:split(count))
      local covariance = first:matmul(first:t()) / first:size(2)
      assert.is_near(0, largest(covariance - etude.arange(count):one_hot(count)), 2e-3)
      assert.is_near(0, largest(first:mean(2)), 1e-4)
      assert.is_near(0, largest(first + second), 1e-5)
    end
  end)

  it("divides each eigenvector by the root of its eigenvalue plus eps", function()
    -- The patches are (3, 3), (-3, -3), (1, -1) and (-1, 1): the eigenvalues are 9 and 1.
    local images = etude.tensor({ 3.0, 3, -3, -3, 1, -1, -1, 1 }):reshape({ 4, 1, 1, 2 })
    local filters = nn.WhiteningConv2d(1, { 1, 2 }, { eps = 3 }):fit(images).weight:flatten(2)
    local sum, difference = table.unpack(filters:totable())
    assert.is_near(1 / 2 / 12, sum[1] * sum[2], 1e-7)
    assert.is_near(-1 / 2 / 4, difference[1] * difference[2], 1e-7)
  end)

  it("stays bounded where the patches do not vary, as in grey photos", function()
    local grey = smooth_images(1):expand({ 40, 3, 9, 7 })
    for _, images in ipairs({ grey, etude.ones({ 2, 3, 4, 4 }) }) do
      local filters = nn.WhiteningConv2d(3, 2, { eps = 0.01 }):fit(images).weight
      assert.is_near(10, filters:flatten(2):norm(2):max():item(), 0.01)
    end
  end)

  it("trains only its bias, and is passed over by the initialisers", function()
    local layer = nn.WhiteningConv2d(3, 2):fit(smooth_images(3))
    local filters = layer.weight:totable()
    nn.init.apply(layer, { "kaiming_normal" })
    assert.are.same(filters, layer.weight:totable())
    assert.are.equal(1, #layer:parameters())
    assert.are.equal(layer.bias, layer:parameters()[1])
  end)

  it("names what it cannot be fitted to", function()
    for message, images in pairs({
      ["floats of shape [images, 3, height, width]"] = etude.ones({ 2, 1, 4, 4 }),
      ["but got a tensor, uint8"] = etude.ones({ 2, 3, 4, 4 }, "uint8"),
      ["NaN or infinite"] = etude.ones({ 2, 3, 4, 4 }) / 0,
    }) do
      assert.error_matches(function()
        nn.WhiteningConv2d(3, 2):fit(images)
      end, message, 1, true)
    end
    assert.error_matches(function()
      nn.WhiteningConv2d(64, 3)
    end, "a patch may have 192 values, but has 576")
  end)
end)
