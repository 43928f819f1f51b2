-- A run that takes milliseconds: 40 samples of 3 classes, in 5 batches to an epoch.
local etude = require("etude")
local tables = require("etude.tables")

local logged_run = {}

function logged_run.loader(fields)
  fields = fields or { input = etude.randn({ 40, 4 }), target = etude.randint(0, 3, { 40 }) }
  return etude.data.Loader(etude.data.tensors(fields), { batch_size = 8 })
end

-- Returns a Trainer and its InMemory logger. The options replace the defaults.
function logged_run.trainer(options)
  etude.seed(3)
  local memory = etude.loggers.InMemory()
  local defaults = {
    model = etude.Classifier(etude.nn.Linear(4, 3)),
    train_dataloader = logged_run.loader(),
    optimizers = etude.optim.SGD({ lr = 0.5 }),
    max_duration = "2ep",
    loggers = { memory },
  }
  return etude.Trainer(tables.merge(defaults, options)), memory
end

-- Fits, and returns a function that lists the values logged under a key, and the Trainer.
function logged_run.fit(options)
  local trainer, memory = logged_run.trainer(options)
  trainer:fit()
  local function logged(key)
    local values = {}
    for index, entry in ipairs(memory.data[key] or {}) do
      values[index] = entry.value
    end
    return values
  end
  return logged, trainer
end

return logged_run
