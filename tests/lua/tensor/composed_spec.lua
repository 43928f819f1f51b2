-- What the table of operators cannot show: extreme values, distributions and refusals.
local etude = require("etude")
local small_run = require("support.small_run")

local function assert_near(expected, actual, tolerance)
  actual = actual:detach():double():flatten():totable()
  assert.are.equal(#expected, #actual)
  for index, value in ipairs(expected) do
    assert.near(value, actual[index], tolerance)
  end
end

describe("argsort", function()
  it("keeps equals in order, and takes NaN as the largest", function()
    local x = etude.tensor({ 0 / 0, 0.0, math.huge, -0.0, -1.0, -(0 / 0), -math.huge })
    assert.are.same({ 6, 4, 1, 3, 2, 0, 5 }, x:argsort():totable())
    assert.are.same({ 0, 5, 2, 1, 3, 4, 6 }, x:argsort({ descending = true }):totable())
  end)

  it("agrees with table.sort on long rows, even of values that differ in the last bit", function()
    etude.seed(3)
    local noise = etude.randint(-300, 300, { 5000 })
    local rows = { noise, noise * (1 << 54) + noise:flip(1), noise:double() * 2.0 ^ -52 + 1 }
    for _, x in ipairs({ etude.randn({ 5000 }), table.unpack(rows) }) do
      local values, expected = x:totable(), etude.arange(#x):totable()
      table.sort(expected, function(a, b)
        return values[a + 1] < values[b + 1] or values[a + 1] == values[b + 1] and a < b
      end)
      assert.are.same(expected, x:argsort():totable())
    end
  end)
end)

describe("multinomial", function()
  local function weights(rows)
    return etude.tensor({ { 0.0, 1.0, 0.0, 3.0, 4.0, 0.0 } }):expand({ rows, 6 })
  end

  it("draws in proportion, and never a weight of 0", function()
    etude.seed(0)
    local counts = weights(1):multinomial(8000, { replacement = true }):one_hot(6):sum(2)
    assert_near({ 0, 1000, 0, 3000, 4000, 0 }, counts, 150)
    assert.are.equal(0, counts:masked_fill(weights(1):gt(0), 0):sum():item())
  end)

  it("draws from what is left, without replacement", function()
    etude.seed(0)
    local drawn = weights(8000):multinomial(2)
    assert.is_false(drawn:select(2, 1):eq(drawn:select(2, 2)):any():item())
    local shares = drawn:one_hot(6, "float32"):mean(1)
    assert_near({ 0, 1 / 8, 0, 3 / 8, 4 / 8, 0 }, shares[1], 0.02)
    assert.near(3 / 8 * 1 / 5 + 4 / 8 * 1 / 4, shares[2][2]:item(), 0.02)
  end)
end)

describe("a composed loss", function()
  it("has binary cross-entropy's value and gradient at 0 and far from it", function()
    local x = etude.tensor({ 0.0, 0.0, 100.0, 100.0, -100.0, -100.0 }):requires_grad()
    local target = etude.tensor({ 0.0, 1.0, 0.0, 1.0, 0.0, 1.0 })
    local each = etude.binary_cross_entropy_with_logits(x, target, { reduction = "none" })
    each:sum():backward()
    assert_near({ math.log(2), math.log(2), 100, 0, 0, 100 }, each, 1e-6)
    assert_near({ 0.5, -0.5, 1, 0, 0, -1 }, x.grad, 1e-6)
    assert.are.equal(6, etude.binary_cross_entropy_with_logits(x, target).count:item())
    assert.near(1, etude.tensor(-30.0):softplus():item() / math.exp(-30), 1e-5)
  end)

  it("takes Dice over the classes present and the pixels that count", function()
    local logits, labels = etude.zeros({ 1, 4, 4 }), etude.tensor({ { 0, 1, 1, -1 } })
    local each = { 1 - 0.5 / 1.75, 1 - 1 / 2.75, 0, 0 }
    assert_near(each, etude.dice_loss(logits, labels, { reduction = "none" }), 1e-5)
    local mean = etude.dice_loss(logits, labels:dense_target(4))
    assert_near({ (each[1] + each[2]) / 2 }, mean, 1e-5)
    assert.are.equal(1, mean.count:item())
    assert.are.equal(0, etude.dice_loss(logits, labels * 0 + 255, { ignore_index = 255 }):item())
  end)
end)

describe("a composed layer", function()
  it("pads an image without changing how it lies in memory", function()
    local image = etude.ones({ 2, 3, 4, 4 }):contiguous("channels_last")
    assert.is_true(image:pad({ 1, 1, 1, 1 }):is_contiguous("channels_last"))
  end)

  it("updates ghost statistics once a chunk, and takes any short batch", function()
    local mean, variance = etude.zeros({ 1 }), etude.ones({ 1 })
    local options = { running_mean = mean, running_var = variance, training = true, momentum = 1 }
    local x = etude.tensor({ 1.0, 3.0, 10.0, 20.0, 30.0 }):unsqueeze(2)
    local edge = math.sqrt(1.5)
    assert_near({ -1, 1, -edge, 0, edge }, etude.ghost_batch_norm(x, 2, options), 1e-4)
    assert_near({ 2 / 4 + 20 / 2 }, mean, 1e-5)
    assert_near({ -1, 1 }, etude.ghost_batch_norm(x:narrow(1, 1, 2), 32, options), 1e-4)
  end)

  it("drops whole channels and whole samples", function()
    etude.seed(0)
    local x = etude.ones({ 400, 5, 2, 2 })
    local channels, samples = etude.dropout2d(x, 0.75), etude.drop_path(x, 0.75)
    assert.are.same(channels:max({ 3, 4 }):totable(), channels:min({ 3, 4 }):totable())
    assert.is_true(channels:var(2):max():item() > 0)
    assert.are.same(samples:max({ 2, 3, 4 }):totable(), samples:min({ 2, 3, 4 }):totable())
    assert.are.same({ 4, 4 }, { channels:max():item(), samples:max():item() })
    assert.near(0.25, etude.drop_path(x, 0.75, { scale_by_keep = false }):mean():item(), 0.07)
    assert.are.equal(x, etude.drop_path(x, 0.75, { training = false }))
  end)

  it("drops in microbatches what it would in the whole batch", function()
    local Dropping = etude.nn.module("Dropping", etude.nn.Linear)
    function Dropping:forward(x)
      x = etude.dropout2d(x:reshape({ -1, 3, 2, 1 }), 0.5, { stream = 1 })
      return etude.nn.Linear.forward(self, etude.drop_path(x, 0.5, { stream = 2 }):flatten(2))
    end
    local function weights(pieces)
      etude.seed(0)
      local model = etude.Classifier(Dropping(6, 3))
      small_run.fit(nil, { model = model, grad_accum = pieces })
      return model.module.weight
    end
    assert_near(weights(1):flatten():totable(), weights(3), 1e-5)
  end)
end)

describe("random.dirichlet", function()
  it("gives shares that sum to 1, with the distribution's mean and variance", function()
    etude.seed(0)
    local draws = {}
    for index = 1, 2000 do
      draws[index] = etude.random.dirichlet({ 0.5, 1.5, 2 })
    end
    local shares = etude.tensor(draws)
    assert.is_true((shares:sum(2) - 1):abs():max():item() < 1e-6)
    assert_near({ 1 / 8, 3 / 8, 1 / 2 }, shares:mean(1), 0.02)
    assert_near({ 7 / 320, 15 / 320, 1 / 20 }, shares:var(1), 0.005)
  end)
end)

describe("a composed operator", function()
  it("says what is wrong with its arguments", function()
    local row = etude.tensor({ 0.0, 1.0, 2.0 })
    for message, call in pairs({
      ["two amounts for each padded axis"] = { etude.pad, row, { 1 } },
      ["cannot crop 4 from an axis of length 3"] = { etude.pad, row, { -2, -2 } },
      ["needs a length of 4 or more"] = { etude.pad, row, { 3, 0 }, { mode = "reflect" } },
      ["flip needs an axis"] = { etude.flip, row },
      ["k must be an integer, at least 0 and at most 3"] = { etude.topk, row, 4 },
      ["needs 3 or more weights above 0"] = { etude.multinomial, row, 3 },
      ["a weight is negative"] = { etude.multinomial, row - 1, 1 },
      ["needs a finite range"] = { etude.histc, row:log() },
      ["cumprod has no gradient"] = { etude.cumprod, row:clone():requires_grad(), 1 },
      ["the shapes must match"] = { etude.binary_cross_entropy_with_logits, row, row:unsqueeze(2) },
      ["must be labels %[1%]"] = { etude.dice_loss, row:unsqueeze(1), row:long() },
      ["an even width"] = { etude.rotary, row:reshape({ 1, 1, 1, 3 }) },
      ["did you mean 'stride'"] = { etude.blur2d, row, { strid = 2 } },
    }) do
      assert.error_matches(function()
        call[1](table.unpack(call, 2))
      end, message)
    end
  end)
end)
