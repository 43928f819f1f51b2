-- Layers and initialisers beside PyTorch's: their names, defaults and distributions.
local command = require("support.command")
local etude = require("etude")
local json = require("dkjson")
local suite = require("support.suite")
local nn = etude.nn

-- Inputs are so small that a wrong eps would show.
local LAYERS = {
  { "nn.LayerNorm(6)", input = { 2, 3, 6 } },
  { "nn.LayerNorm(6, { bias = false, eps = 1e-6 })", input = { 2, 6 } },
  { "nn.LayerNorm(6, { elementwise_affine = false })", input = { 2, 6 } },
  { "nn.RMSNorm(6)", input = { 2, 3, 6 } },
  { "nn.GroupNorm(2, 6)", input = { 2, 6, 3, 2 } },
  { "nn.GroupNorm(3, 6, { affine = false })", input = { 2, 6, 5 } },
  { "nn.Embedding(200, 30)", ids = 200 },
  { "nn.Embedding(2, 3000, { padding_idx = 1 })", ids = 2 },
  { "nn.ConvTranspose2d(2, 600, 2, { stride = 2 })", input = { 1, 2, 2, 1 } },
  {
    "nn.ConvTranspose2d(4, 600, 3, { stride = 2, padding = 1, output_padding = 1, groups = 2 })",
    input = { 1, 4, 1, 2 },
  },
  { "nn.Upsample({ scale_factor = 2 })", input = { 1, 2, 3, 2 } },
  { "nn.Upsample({ size = 5, mode = 'bilinear' })", input = { 1, 2, 3, 7 } },
}

local WEIGHT_SHAPE = { 200, 50, 3, 2 }
local DRAWS = {
  { "normal_" },
  { "normal_", { mean = 3, std = 0.02 } },
  { "uniform_" },
  { "uniform_", { a = -4, b = -1 } },
  { "kaiming_normal_" },
  { "kaiming_normal_", { mode = "fan_out", nonlinearity = "relu" } },
  { "kaiming_normal_", { nonlinearity = "linear" } },
  { "kaiming_uniform_", { a = 2 } },
  { "kaiming_uniform_", { nonlinearity = "tanh" } },
  { "xavier_normal_" },
  { "xavier_uniform_", { gain = 3 } },
  { "trunc_normal_" },
  { "trunc_normal_", { std = 0.02 } },
  { "trunc_normal_", { mean = 1, std = 2, a = 0, b = 3 } },
  { "trunc_normal_", { a = -9, b = -1.5 } },
}

local function layer_case(row)
  local layer = assert(load("local nn = ...; return " .. row[1]))(nn)
  local start, weights = {}, {}
  for name, tensor in pairs(layer:state_dict()) do
    start[name] = tensor:clone()
    weights[name] = nn.init.normal_(tensor):totable()
  end
  local input = row.ids and etude.randint(0, row.ids, { 1, 2 }) or etude.randn(row.input) / 1000
  local expression = row[1]:gsub("[{}]", ""):gsub("false", "False")
  local request = { expression = expression, weights = weights, input = input:totable() }
  return { name = row[1], start = start, output = layer(input) }, request
end

local function check_layer(case, torch)
  for name, tensor in pairs(case.start) do
    local expected = torch.start[name]
    assert.are.same(expected.shape, tensor:shape(), case.name)
    assert.is_near(expected.mean, tensor:mean():item(), 0.25 * expected.std, case.name)
    assert.is_near(expected.std, tensor:std():item(), 0.1 * expected.std, case.name)
  end
  assert.are.same(torch.shape, case.output:shape(), case.name)
  local expected = etude.tensor(torch.output, "float32")
  local difference = (case.output:flatten() - expected):abs():max():item()
  assert.is_true(difference <= 1e-5 * expected:abs():max():item(), case.name)
end

local function check_draw(draw, shares, quantiles)
  local drawn = nn.init[draw[1]](etude.zeros(WEIGHT_SHAPE), draw[2])
  for index, share in ipairs(shares) do
    local below = drawn:lt(quantiles[index]):float():mean():item()
    local noise = math.sqrt(2 * share * (1 - share) / drawn:numel())
    assert.is_near(share, below, 4.5 * noise, draw[1] .. json.encode(draw[2]))
  end
end

describe("layers and initialisers", function()
  suite.it_with_peers("have PyTorch's names, defaults and distributions", function()
    etude.seed(1)
    local cases, request = {}, { layers = {}, draws = {} }
    for index, row in ipairs(LAYERS) do
      cases[index], request.layers[index] = layer_case(row)
    end
    for index, draw in ipairs(DRAWS) do
      request.draws[index] =
        { initializer = draw[1], options = draw[2] or {}, shape = WEIGHT_SHAPE }
    end
    local output = command.output_of(
      { suite.torch_python, suite.root .. "/tests/lua/nn/torch_layers.py" },
      { stdin = json.encode(request) }
    )

    local torch = json.decode(output)
    for index, case in ipairs(cases) do
      check_layer(case, torch.layers[index])
    end
    for index, draw in ipairs(DRAWS) do
      check_draw(draw, torch.shares, torch.quantiles[index])
    end
  end)
end)
