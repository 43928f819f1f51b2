local checks = require("algorithms.layer_checks")
local command = require("support.command")
local etude = require("etude")
local residual = require("etude.models.parts.residual")
local suite = require("support.suite")
local tables = require("etude.tables")
local nn = etude.nn

local MODELS = {}

function MODELS.convolutions()
  return nn.Sequential({
    nn.Conv2d(4, 8, 3, { stride = 2, padding = 1 }),
    nn.BatchNorm2d(8),
    nn.MaxPool2d(3, { stride = 2, padding = 1 }),
    nn.Conv2d(8, 10, 3, { stride = { 2, 1 }, padding = 2, dilation = 2 }),
    nn.Flatten(),
    nn.Linear(60, 12),
    nn.BatchNorm1d(12),
  })
end

function MODELS.bottlenecks()
  local Bottleneck = residual.Bottleneck
  return nn.Sequential({
    Bottleneck(4, 2, { stride = 2 }),
    Bottleneck(8, 2, {}),
    Bottleneck(8, 2, {}),
  })
end

local function largest(values)
  return etude.tensor(values):abs():max():item()
end

local function compare(title, case)
  local model, weights = MODELS[case.model](), {}
  for _, step in ipairs(case.surgeries) do
    etude.functional[step[1]](model, step[2])
  end
  for name, values in pairs(case.weights) do
    weights[name] = etude.tensor(values)
  end
  model:load_state_dict(weights)

  local output = model:train(case.training)(etude.tensor(case.input))
  output:backward(etude.tensor(case.direction))
  checks.assert_near(case.output, output, 1e-4, title)

  local gradients, scale = {}, 0
  for name, parameter in model:named_parameters() do
    gradients[name] = parameter.grad
  end
  assert.are.same(tables.sorted_keys(case.gradients), tables.sorted_keys(gradients), title)
  for _, expected in pairs(case.gradients) do
    scale = math.max(scale, largest(expected))
  end
  for name, expected in pairs(case.gradients) do
    checks.assert_near(expected, gradients[name], 1e-4 * scale, title .. ": gradient of " .. name)
  end
  for name, tensor in pairs(model:state_dict()) do
    checks.assert_near(case.weights_after[name], tensor, 1e-4, title .. ": " .. name)
  end
end

describe("the surgeries on convolutional networks", function()
  suite.it_with_peers("give Composer's outputs, gradients and running statistics", function()
    local script = suite.root .. "/tests/algorithms/composer_layers.py"
    local stdout = command.output_of({ suite.composer_python, script }, { timeout = 300 })
    local cases = assert(load(stdout, "Composer's results", "t", {}))()
    assert.are.equal(10, #tables.sorted_keys(cases))
    for _, title in ipairs(tables.sorted_keys(cases)) do
      compare(title, cases[title])
    end
  end)
end)
