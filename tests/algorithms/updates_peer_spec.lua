-- The methods that change the update, beside Composer's, in whole runs.
local command = require("support.command")
local etude = require("etude")
local json = require("dkjson")
local suite = require("support.suite")

local nn = etude.nn

local function clipping(kind, threshold)
  return { "GradientClipping", { clipping_type = kind, clipping_threshold = threshold } }
end

-- Composer anneals to 1 whatever swa_lr says.
local function annealing(strategy, steps)
  local options = { swa_start = "2ep", swa_end = "5ep", schedule_swa_lr = true, swa_lr = 1 }
  options.anneal_strategy, options.anneal_steps = strategy, steps
  return { "SWA", options }
end

-- SAM has no batch norm here, since Composer's counts each batch twice. A time in dur gets a run
-- in batches, since Composer's clock moves by whole epochs in a run of epochs.
local TRIALS = {
  { has_norm = true, methods = { { "EMA", { half_life = "4ba" } } } },
  { has_norm = true, methods = { { "EMA", { half_life = "2ep", ema_start = "2ep" } } } },
  {
    has_norm = true,
    duration = "18ba",
    methods = { { "EMA", { half_life = "5ba", update_interval = "4ba", ema_start = "0.3dur" } } },
  },
  { has_norm = true, methods = { { "SWA", { swa_start = "2ep", swa_end = "5ep" } } } },
  {
    has_norm = true,
    duration = "18ba",
    methods = { { "SWA", { swa_start = "0.4dur", swa_end = "0.8dur", update_interval = "3ba" } } },
  },
  { has_norm = true, methods = { annealing("linear", 40) } },
  { has_norm = true, methods = { annealing("cos", 20) } },
  { has_norm = true, methods = { { "LayerFreezing", { freeze_start = 0.2 } } } },
  { has_norm = true, methods = { { "LayerFreezing", { freeze_start = 0, freeze_level = 0.6 } } } },
  { has_norm = false, methods = { { "SAM", { rho = 0.3 } } } },
  { has_norm = false, methods = { { "SAM", { rho = 0.3, interval = 4 } } } },
  { has_norm = false, methods = { { "SAM", { rho = 0.3 } }, clipping("value", 0.1) } },
  { has_norm = false, methods = { { "SAM", { rho = 0.3 } }, clipping("adaptive", 0.2) } },
  { has_norm = false, methods = { { "NoOpModel", {} } } },
}

local function new_model(trial)
  etude.seed(5)
  return etude.Regressor(nn.Sequential({
    nn.Linear(3, 4, { bias = false }),
    trial.has_norm and nn.BatchNorm1d(4) or nn.Identity(),
    nn.Tanh(),
    nn.Linear(4, 4),
    nn.Linear(4, 1),
  }))
end

local function evaluated_weights(trial, samples)
  local methods = {}
  for index, method in ipairs(trial.methods) do
    methods[index] = etude.algorithms[method[1]](method[2])
  end
  local trainer = etude.Trainer({
    model = new_model(trial),
    algorithms = methods,
    train_dataloader = etude.data.Loader(etude.data.tensors(samples), { batch_size = 4 }),
    optimizers = etude.optim.SGD({ lr = 0.02, momentum = 0.5, weight_decay = 0.01 }),
    max_duration = trial.duration or "6ep",
  })
  trainer:fit()
  local model = trainer.state.model
  return (methods[1].get_ema_model and methods[1]:get_ema_model(model) or model):state_dict()
end

describe("EMA, SWA, SAM, LayerFreezing and NoOpModel", function()
  suite.it_with_peers("end on the weights that Composer's do", function()
    etude.seed(1)
    local labels = etude.randint(0, 2, { 12, 1 }):float() -- Composer's NoOpModel takes no others
    local samples = { input = etude.randn({ 12, 3 }), target = labels }
    for _, trial in ipairs(TRIALS) do
      trial.weights = {}
      for name, tensor in pairs(new_model(trial):state_dict()) do
        trial.weights[name] = tensor:totable()
      end
    end
    local request =
      { trials = TRIALS, input = samples.input:totable(), target = samples.target:totable() }
    local stdout = command.output_of(
      { suite.composer_python, suite.root .. "/tests/algorithms/updates_peer.py" },
      { stdin = json.encode(request) }
    )

    local expected, gaps = json.decode(stdout), {}
    for number, trial in ipairs(TRIALS) do
      local weights = evaluated_weights(trial, samples)
      assert.is_not_nil(next(expected[number]))
      for name, values in pairs(expected[number]) do
        local gap = (weights[name] - etude.tensor(values)):abs():max():item()
        if not (gap < 1e-5) then -- luacheck: ignore 581
          table.insert(gaps, ("trial %d: %s is off by %g"):format(number, name, gap))
        end
      end
    end
    assert.are.same({}, gaps)
  end)
end)
