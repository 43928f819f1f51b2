local etude = require("etude")
local nn = etude.nn

local function assert_close(expected, tensor, tolerance)
  local values = tensor:flatten():totable()
  assert.are.equal(#expected, #values)
  for index, value in ipairs(values) do
    assert.is_near(expected[index], value, tolerance or 1e-5)
  end
end

-- 0 to 15, row by row.
local function image()
  return etude.arange(16):float():reshape(1, 1, 4, 4)
end

local function filled(layer, weight, bias)
  layer.weight:detach():fill_(weight)
  if bias then
    layer.bias:detach():fill_(bias)
  end
  return layer
end

describe("Linear", function()
  it("acts on the last axis", function()
    local layer = nn.Linear(2, 3)
    layer:load_state_dict({
      weight = etude.tensor({ { 1, 2 }, { 3, 4 }, { 5, 6 } }),
      bias = etude.tensor({ 10, 20, 30 }),
    })
    assert.are.same({ { { 11, 25, 39 } } }, layer(etude.tensor({ { { 3.0, -1.0 } } })):totable())
    assert.is_nil(nn.Linear(2, 3, { bias = false }).bias)
  end)
end)

describe("initial weights", function()
  it("are uniform within one over the root of the fan-in", function()
    for _, layer in ipairs({ nn.Linear(100, 200), nn.Conv2d(8, 200, 5, { groups = 2 }) }) do
      assert.is_near(0.1, layer.weight:max():item(), 1e-3)
      assert.is_near(-0.1, layer.weight:min():item(), 1e-3)
      assert.is_near(0.1 / math.sqrt(3), layer.weight:std():item(), 1e-3)
      assert.is_near(0.095, layer.bias:abs():max():item(), 0.005)
    end
  end)

  it("follow the seed", function()
    local function drawn(seed)
      etude.seed(seed)
      return nn.Conv2d(2, 2, 2).weight:totable()
    end
    assert.are.same(drawn(1), drawn(1))
    assert.are_not.same(drawn(1), drawn(2))
  end)
end)

describe("Conv2d", function()
  it("honours stride, padding and dilation", function()
    local function sums(window, options)
      return filled(nn.Conv2d(1, 1, window, options), 1, 0.5)(image())
    end
    assert_close({ 45.5, 54.5, 81.5, 90.5 }, sums(3))
    assert_close({ 10.5, 24.5, 51.5, 90.5 }, sums(3, { stride = 2, padding = 1 }))
    assert_close({ 30.5 }, sums(2, { dilation = 3 }))
    assert_close({ 6.5, 38.5 }, sums({ 1, 4 }, { stride = { 2, 1 } }))
  end)

  it("keeps groups apart", function()
    local layer = filled(nn.Conv2d(4, 2, 1, { groups = 2, bias = false }), 1)
    assert_close({ 1, 5 }, layer(etude.arange(4):float():reshape(1, 4, 1, 1)))
  end)
end)

describe("pooling", function()
  it("takes maxima", function()
    assert_close({ 5, 7, 13, 15 }, nn.MaxPool2d(2)(image()))
    assert_close({ 0, -1, -4, -5 }, nn.MaxPool2d(3, { stride = 2, padding = 1 })(-image()))
  end)

  it("takes means, with or without the padding", function()
    assert_close({ 2.5, 4.5, 10.5, 12.5 }, nn.AvgPool2d(2)(image()))
    local options = { stride = 2, padding = 1 }
    assert_close({ 10 / 9, 24 / 9, 51 / 9, 10 }, nn.AvgPool2d(3, options)(image()))
    options.count_include_pad = false
    assert_close({ 2.5, 4, 8.5, 10 }, nn.AvgPool2d(3, options)(image()))
  end)

  it("adapts its windows to the size wanted", function()
    assert_close({ 6.5, 7.5, 8.5 }, nn.AdaptiveAvgPool2d({ 1, 3 })(image()))
  end)
end)

describe("batch norm", function()
  -- The mean is 3, and the variance 4, or 8 without bias.
  local function pair(...)
    return etude.tensor({ 1.0, 5.0 }):reshape(2, ...)
  end

  it("uses the batch in training and the running statistics in evaluation", function()
    for class, x in pairs({ [nn.BatchNorm1d] = pair(1), [nn.BatchNorm2d] = pair(1, 1, 1) }) do
      local norm = filled(class(1, { eps = 5, momentum = 0.5 }), 3, 1)
      assert_close({ -1, 3 }, norm(x))
      local scale = 3 / math.sqrt(4.5 + 5)
      assert_close({ 1 - 0.5 * scale, 1 + 3.5 * scale }, norm:eval()(x))
      assert_close({ 1.5 }, norm.running_mean)
      assert_close({ 4.5 }, norm.running_var)
      assert.are.equal(1, norm.num_batches_tracked:item())
    end
  end)

  it("can do without weights and statistics", function()
    local norm = nn.BatchNorm1d(1, { affine = false, track_running_stats = false }):eval()
    assert_close({ -1, 1 }, norm(pair(1, 1)))
    assert.are.same({}, norm:state_dict())
  end)
end)

describe("Dropout", function()
  it("zeroes a share and scales the rest, in training only", function()
    local layer, x = nn.Dropout(0.75), etude.ones({ 20000 })
    local y = layer(x)
    assert.is_true((y:eq(0) | y:eq(4)):all():item())
    assert.is_near(0.75, y:eq(0):float():mean():item(), 0.015)
    assert.is_true(layer(x):ne(y):any():item())
    assert.is_true(layer:eval()(x):eq(1):all():item())
    assert.is_true(nn.Dropout(1)(x):eq(0):all():item())
  end)
end)

describe("activations", function()
  local sigmoid = { 1 / (1 + math.exp(1)), 1 / (1 + math.exp(-2)) }
  local share = 1 / (1 + math.exp(3))
  for name, case in pairs({
    ReLU = { nn.ReLU(), { 0, 2 } },
    LeakyReLU = { nn.LeakyReLU(), { -0.01, 2 } },
    ["LeakyReLU with a slope"] = { nn.LeakyReLU({ negative_slope = 0.5 }), { -0.5, 2 } },
    Sigmoid = { nn.Sigmoid(), sigmoid },
    SiLU = { nn.SiLU(), { -sigmoid[1], 2 * sigmoid[2] } },
    Tanh = { nn.Tanh(), { -0.761594, 0.964028 } },
    GELU = { nn.GELU(), { -0.158655, 1.954500 } },
    ["GELU by tanh"] = { nn.GELU({ approximate = "tanh" }), { -0.158808, 1.954598 } },
    Softmax = { nn.Softmax(-1), { share, 1 - share } },
    LogSoftmax = { nn.LogSoftmax(2), { math.log(share), math.log(1 - share) } },
  }) do
    it(name .. " has its values at -1 and 2", function()
      assert_close(case[2], case[1](etude.tensor({ { -1.0, 2.0 } })))
    end)
  end
end)

describe("containers", function()
  it("Flatten merges axes", function()
    assert.are.same({ 2, 12 }, nn.Flatten()(etude.zeros({ 2, 3, 4 })):shape())
    assert.are.same({ 6, 4 }, nn.Flatten(1, 2)(etude.zeros({ 2, 3, 4 })):shape())
  end)

  it("Sequential runs what is appended or replaced", function()
    local net = nn.Sequential():append(nn.Identity()):append(filled(nn.Linear(1, 1), 2, 1))
    assert_close({ -5 }, net(etude.tensor({ { -3.0 } })))
    net[1] = nn.ReLU()
    assert_close({ 1 }, net(etude.tensor({ { -3.0 } })))
  end)
end)
