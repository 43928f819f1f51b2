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

describe("ConvTranspose2d", function()
  it("stamps its window at each pixel, and adds up where they overlap", function()
    local row = etude.tensor({ { { { 1.0, 10.0 } } } })
    local function stamped(options)
      return filled(nn.ConvTranspose2d(1, 1, { 1, 3 }, options), 1, 0.5)(row)
    end
    assert_close({ 1.5, 11.5, 11.5, 10.5 }, stamped())
    assert_close({ 1.5, 1.5, 11.5, 10.5, 10.5 }, stamped({ stride = 2 }))
    local trimmed = { stride = 2, padding = { 0, 1 }, output_padding = { 0, 1 } }
    assert_close({ 1.5, 11.5, 10.5, 10.5 }, stamped(trimmed))
  end)
end)

describe("Upsample", function()
  it("repeats pixels, or blends them around their centres", function()
    local row = etude.tensor({ { { { 0.0, 8.0 } } } })
    assert_close({ 0, 0, 8, 8 }, nn.Upsample({ scale_factor = { 1, 2 } })(row))
    assert_close({ 0, 2, 6, 8 }, nn.Upsample({ size = { 1, 4 }, mode = "bilinear" })(row))
    assert_close({ 2.5, 4.5, 10.5, 12.5 }, nn.Upsample({ size = 2, mode = "bilinear" })(image()))
  end)
end)

describe("Embedding", function()
  it("sums the gradients of an id, but gives the padding none", function()
    local layer = nn.Embedding(3, 1, { padding_idx = 1 })
    local rows = layer(etude.tensor({ { 2, 1, 2 } }, "int64"))
    local last = layer.weight[3]:item()
    assert_close({ last, 0, last }, rows)
    rows:sum():backward()
    assert_close({ 0, 0, 2 }, layer.weight.grad)
  end)
end)

describe("the norms of a sample", function()
  local function sample()
    return etude.tensor({ { 1.0, 7.0, -1.0, -7.0 } })
  end

  it("standardise its last axis, or each group of its channels", function()
    assert_close({ 1.4, 3.8, 0.6, -1.8 }, filled(nn.LayerNorm(4), 2, 1)(sample() + 100))
    assert_close({ 0.2, 0.8, 0, -0.6 }, nn.RMSNorm(4, { eps = 74 })(sample() + 1))
    assert_close({ -1, 3, 3, -1 }, filled(nn.GroupNorm(2, 4), 2, 1)(sample()))
  end)

  it("answer in float32 under autocast, and otherwise in their input's type", function()
    for _, layer in ipairs({ nn.LayerNorm(4), nn.RMSNorm(4), nn.GroupNorm(1, 4) }) do
      for _, weights in ipairs({ "float32", "bfloat16" }) do
        local x = sample():to("bfloat16"):requires_grad()
        layer:to(weights):zero_grad()
        assert.are.equal("bfloat16", layer(x):dtype())
        local _ <close> = etude.autocast("bfloat16")
        assert.are.equal("float32", layer(x):dtype())
        assert_close({ 0.2, 1.4, -0.2, -1.4 }, layer(x))

        local narrow = etude.autocast("float32", layer, x)
        assert.are.equal("bfloat16", narrow:dtype())
        narrow:sum():backward()
        assert.are.equal("bfloat16", x.grad:dtype())
        assert.are.equal(weights, layer.weight.grad:dtype())
        assert_close({ 0.2, 1.4, -0.2, -1.4 }, layer.weight.grad, 0.01)
      end
    end
  end)
end)

describe("Dropout2d and DropPath", function()
  -- The distinct values of each slice's mean over these axes, and the share of zeros.
  local function outcomes(layer, axes)
    local means, seen = layer(etude.ones({ 400, 3, 2, 2 })):mean(axes):flatten(), {}
    for _, mean in ipairs(means:totable()) do
      seen[mean] = true
    end
    return seen, means:eq(0):float():mean():item()
  end

  it("drop whole channels and whole samples, in training alone", function()
    for name, axes in pairs({ Dropout2d = { 3, 4 }, DropPath = { 2, 3, 4 } }) do
      etude.seed(1)
      local layer = nn[name](0.75)
      local seen, dropped = outcomes(layer, axes)
      assert.are.same({ [0] = true, [4] = true }, seen)
      assert.is_near(0.75, dropped, 0.08)
      assert.are.same({ true }, (outcomes(layer:eval(), axes)))
    end
    local unscaled = nn.DropPath(0.5, { scale_by_keep = false })
    assert.are.same({ [0] = true, [1] = true }, (outcomes(unscaled, { 2, 3, 4 })))
    assert.are.same({ true }, (outcomes(nn.DropPath(), { 2, 3, 4 })))
  end)
end)
