local command = require("support.command")
local etude = require("etude")
local json = require("dkjson")
local suite = require("support.suite")

local SHAPES = { { 5, 7 }, { 3, 2, 2, 3 }, { 4 } }

local function random_values(scale)
  local values = {}
  for index, shape in ipairs(SHAPES) do
    values[index] = (etude.randn(shape) * scale):totable()
  end
  return values
end

local function new_problem()
  etude.seed(7)
  local problem = { weights = random_values(1), steps = {} }
  for step = 1, 30 do
    problem.steps[step] = { multiplier = 1 - step / 40, gradients = random_values(2 / step) }
  end
  return problem
end

local function run(trial, problem)
  local weights = {}
  for index, values in ipairs(problem.weights) do
    weights[index] = etude.tensor(values):requires_grad()
  end
  local optimizer = etude.optim[trial.name](trial.options):bind(weights)
  for _, step in ipairs(problem.steps) do
    for index, weight in ipairs(weights) do
      weight.grad = etude.tensor(step.gradients[index])
    end
    if trial.clipping then
      etude.algorithms.GradientClipping(trial.clipping):clip(weights)
    end
    optimizer:scale_lr(step.multiplier)
    optimizer:step()
  end
  return weights
end

local function compare(python, trials)
  local problem = new_problem()
  local request = json.encode({ problem = problem, trials = trials })
  local stdout = command.output_of(
    { python, suite.root .. "/tests/lua/optim/peer.py" },
    { stdin = request }
  )

  local expected = json.decode(stdout)
  for number, trial in ipairs(trials) do
    for index, weight in ipairs(run(trial, problem)) do
      local gap = (weight - etude.tensor(expected[number][index], "float32")):abs():max():item()
      assert.is_true(gap < 5e-6, ("%s is off by %g"):format(json.encode(trial), gap))
    end
  end
end

local function trial(name, options)
  return { name = name, options = options or {} }
end

local function clipped(kind, threshold)
  local clipping = { clipping_type = kind, clipping_threshold = threshold }
  return { name = "SGD", options = { lr = 0.1 }, clipping = clipping }
end

describe("thirty scheduled steps", function()
  suite.it_with_peers("end where PyTorch's do, by default and with every option", function()
    compare(suite.torch_python, {
      trial("SGD"),
      trial("SGD", { lr = 0.05, momentum = 0.9, dampening = 0.2, weight_decay = 0.1 }),
      trial("SGD", { lr = 0.05, momentum = 0.8, nesterov = true }),
      trial("Adam"),
      trial(
        "Adam",
        { lr = 0.02, betas = { 0.8, 0.7 }, eps = 0.01, weight_decay = 0.1, amsgrad = true }
      ),
      trial("AdamW"),
      trial("AdamW", { lr = 0.02, betas = { 0.8, 0.7 }, weight_decay = 0.3, amsgrad = true }),
      trial("RMSprop"),
      trial("RMSprop", { alpha = 0.8, eps = 0.01, weight_decay = 0.1, momentum = 0.7 }),
      trial("RMSprop", { alpha = 0.9, centered = true }),
      trial("RMSprop", { alpha = 0.9, centered = true, momentum = 0.5 }),
      trial("RAdam"),
      trial("RAdam", { lr = 0.02, betas = { 0.8, 0.9 }, eps = 0.01, weight_decay = 0.1 }),
      trial("RAdam", { lr = 0.02, weight_decay = 0.3, decoupled_weight_decay = true }),
    })
  end)

  suite.it_with_peers("end where Composer's do, decoupled or clipped", function()
    compare(suite.composer_python, {
      trial("DecoupledSGDW", { lr = 0.05 }),
      trial("DecoupledSGDW", { lr = 0.05, momentum = 0.9, dampening = 0.2, weight_decay = 5e-4 }),
      trial("DecoupledSGDW", { lr = 0.05, momentum = 0.8, nesterov = true, weight_decay = 5e-4 }),
      trial("DecoupledAdamW"),
      trial(
        "DecoupledAdamW",
        { lr = 0.02, betas = { 0.8, 0.7 }, weight_decay = 5e-4, amsgrad = true }
      ),
      clipped("norm", 2),
      clipped("value", 0.2),
      clipped("adaptive", 0.2),
    })
  end)
end)
