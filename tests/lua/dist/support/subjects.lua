-- A GPT and a ResNet on 17 samples, in batches of 8, 8 and 1, so that shares are uneven and empty.
local etude = require("etude")
local residual = require("etude.models.parts.residual")
local runs = require("support.runs")
local tables = require("etude.tables")
local data, nn = etude.data, etude.nn

local SAMPLES = 17

local subjects = { STRATEGIES = { "NO_SHARD", "SHARD_GRAD_OP", "FULL_SHARD" } }

local make = {}

function make.gpt()
  local sizes = { vocab_size = 23, n_positions = 8, n_layer = 2, n_embd = 10, n_head = 2 }
  local target = etude.randint(-3, 23, { SAMPLES, 8 })
  local fields = {
    input = etude.randint(0, 23, { SAMPLES, 8 }),
    target = etude.where(target:lt(0), -100, target),
  }
  return etude.models.gpt2(sizes), fields
end

-- In float64, where no rounding carries a value across the kink of a ReLU.
function make.resnet()
  local fields = {
    input = etude.rand({ SAMPLES, 3, 8, 8 }):double(),
    target = etude.randint(0, 3, { SAMPLES }),
  }
  local layers = nn.Sequential({
    nn.Conv2d(3, 4, 3, { padding = 1, bias = false }),
    nn.BatchNorm2d(4),
    nn.ReLU(),
    residual.Bottleneck(4, 3, {}),
    residual.Bottleneck(12, 5, { stride = 2 }),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(20, 3),
  })
  return etude.Classifier(layers):to("float64"), fields
end

function make.resnet20()
  local _, fields = make.resnet()
  return etude.models.resnet({ depth = 20, num_classes = 3 }):to("float64"), fields
end

function subjects.parallelism(strategy, more)
  local fsdp = { sharding_strategy = strategy, min_num_params = 64 }
  return tables.merge({ fsdp = fsdp, sync_batch_norm = true }, more or {})
end

local function sample_recorder(seen)
  return {
    after_dataloader = function(_, state)
      local batch = {}
      for _, ids in ipairs(etude.dist.gather(state.is_filler and {} or state.batch.id:totable())) do
        table.move(ids, 1, #ids, #batch + 1, batch)
      end
      seen[#seen + 1] = table.concat(batch, " ")
    end,
  }
end

-- Trains, and returns the weights, the samples of each batch, the metrics and the clock.
function subjects.train(subject, strategy, options)
  etude.seed(5)
  local model, fields = make[subject]()
  fields.id = etude.arange(SAMPLES)
  local samples, seen = data.tensors(fields), {}
  options = tables.merge(options or {})
  options.callbacks = { sample_recorder(seen), table.unpack(options.callbacks or {}) }
  local trainer <close> = etude.Trainer(tables.merge({
    model = model,
    train_dataloader = data.Loader(samples, { batch_size = 8, shuffle = true }),
    eval_dataloader = data.Loader(samples, { batch_size = 5 }),
    optimizers = etude.optim.SGD({ lr = 0.01, momentum = 0.9, weight_decay = 1e-3 }),
    max_duration = "2ep",
    parallelism_config = subjects.parallelism(strategy),
  }, options))
  trainer:fit()

  local state = trainer.state
  return {
    weights = runs.weights(trainer),
    seen = seen,
    metrics = state.eval_metrics.eval,
    train_metrics = state.train_metrics,
    counts = { state.timestamp.sample, state.timestamp.token, state.eval_timestamp.sample },
  }
end

return subjects
