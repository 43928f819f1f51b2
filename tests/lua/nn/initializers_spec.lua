local etude = require("etude")
local nn = etude.nn

local function range_of(tensor)
  return { tensor:min():item(), tensor:max():item() }
end

describe("nn.init", function()
  before_each(function()
    etude.seed(1)
  end)

  it("writes into a parameter, which stays one and keeps its layout", function()
    local layer = nn.Conv2d(3, 2, 2)
    assert.are.equal(layer.weight, nn.init.constant_(layer.weight, 0.5))
    assert.are.same({ 0.5, 0.5 }, range_of(layer.weight))
    assert.are.same({ 2, 2 }, range_of(nn.init.constant_(layer.bias, { value = 2 })))
    nn.init.trunc_normal_(layer.weight)
    assert.is_true(layer.weight:is_contiguous("channels_last"))
    layer(etude.ones({ 1, 3, 2, 2 })):sum():backward()
    assert.are.same({ 1, 1 }, range_of(layer.weight.grad))
  end)

  -- The weight has a fan-in of 200 and a fan-out of 600.
  for _, case in ipairs({
    { "kaiming_normal_", std = 0.1 },
    { "kaiming_normal_", { mode = "fan_out" }, std = math.sqrt(2 / 600) },
    { "kaiming_uniform_", { a = 1 }, std = math.sqrt(1 / 200), most = math.sqrt(3 / 200) },
    { "xavier_normal_", { gain = 2 }, std = 0.1 },
    { "xavier_uniform_", std = 0.05, most = math.sqrt(6 / 800) },
  }) do
    it(("%s gives a spread of %.3f"):format(case[1], case.std), function()
      local drawn = nn.init[case[1]](etude.zeros({ 150, 50, 2, 2 }), case[2])
      assert.is_near(case.std, drawn:std():item(), 0.02 * case.std)
      assert.is_near(0, drawn:mean():item(), 0.02 * case.std)
      if case.most then
        assert.is_near(case.most, drawn:abs():max():item(), 1e-3 * case.most)
      else
        assert.is_true(drawn:abs():max():item() > 3 * case.std)
      end
    end)
  end

  -- The mean and the spread of the standard normal density between a and b, by the midpoint rule.
  local function moments_between(a, b)
    local mass, sum, squares = 0, 0, 0
    for step = 1, 2000 do
      local x = a + (b - a) * (step - 0.5) / 2000
      local density = math.exp(-x * x / 2)
      mass, sum, squares = mass + density, sum + density * x, squares + density * x * x
    end
    return sum / mass, math.sqrt(squares / mass - (sum / mass) ^ 2)
  end

  for _, bounds in ipairs({ { -2, 2 }, { -0.5, 1.25 }, { 0, 1.5 }, { -12, -6 }, { -20, 20 } }) do
    local low, high = table.unpack(bounds)
    it(("trunc_normal_ draws between %g and %g deviations"):format(low, high), function()
      local options = { mean = 1, std = 0.5, a = 1 + low / 2, b = 1 + high / 2 }
      local drawn = (nn.init.trunc_normal_(etude.zeros({ 30000 }), options) - 1) * 2
      local mean, spread = moments_between(low, high)
      assert.is_near(mean, drawn:mean():item(), 0.025 * spread)
      assert.is_near(spread, drawn:std():item(), 0.025 * spread)
      assert.is_true(drawn:min():item() >= low and drawn:max():item() <= high)
    end)
  end
end)

describe("nn.init.apply", function()
  local function new_net()
    return nn.Sequential({
      nn.Conv2d(50, 100, 2),
      nn.BatchNorm2d(500),
      nn.Linear(800, 10),
      nn.BatchNorm2d(2, { affine = false }),
      nn.Linear(1, 1, { bias = false }),
      nn.LayerNorm(3),
    })
  end

  it("gives each initialiser the layers that it is for", function()
    etude.seed(1)
    local net = new_net()
    nn.init.ones_(net[2].bias)
    local conv_bias = net[1].bias:totable()
    local names = { "kaiming_normal", "bn_uniform", "linear_log_constant_bias" }
    assert.are.equal(net, nn.init.apply(net, names))
    assert.is_near(0.1, net[1].weight:std():item(), 0.003)
    assert.are.same(conv_bias, net[1].bias:totable())
    assert.is_near(0.5, net[2].weight:mean():item(), 0.05)
    assert.are.same({ 0, 0 }, range_of(net[2].bias))
    assert.is_near(0.05, net[3].weight:std():item(), 0.002)
    assert.is_near(-math.log(10), net[3].bias:mean():item(), 1e-6)
    assert.are.same({ 1, 1 }, range_of(net[6].weight))

    nn.init.apply(net, { "bn_uniform", "bn_ones" })
    assert.are.same({ 1, 1 }, range_of(net[2].weight))
  end)

  it("changes nothing if a name is wrong", function()
    local net = new_net()
    assert.error_matches(function()
      nn.init.apply(net, { "bn_uniform", "kaiming_norml" })
    end, "did you mean 'kaiming_normal'")
    assert.are.same({ 1, 1 }, range_of(net[2].weight))
  end)
end)
