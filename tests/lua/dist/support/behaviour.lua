-- Small cases whose results can be worked out by hand.
local etude = require("etude")
local runs = require("support.runs")
local subjects = require("lua.dist.support.subjects")
local data, dist, nn = etude.data, etude.dist, etude.nn

local scenarios = {}

local function loader(fields, batch_size)
  return data.Loader(data.tensors(fields), { batch_size = batch_size })
end

function scenarios.collectives()
  local rank = dist.rank()
  local own = etude.tensor({ rank, -rank }, "float32")
  local large = dist.all_reduce(etude.arange(700001) * (rank + 1))
  dist.barrier()
  return {
    place = { rank, dist.size(), dist.local_rank(), dist.local_size(), dist.node_rank() },
    numbers = {
      dist.all_reduce(rank + 1),
      dist.all_reduce(rank, "mean"),
      dist.all_reduce(rank, "max"),
    },
    sum = dist.all_reduce(own):totable(),
    least = dist.all_reduce(own, "min"):totable(),
    large = (large - etude.arange(700001) * dist.all_reduce(rank + 1)):abs():max():item(),
    gathered = dist.gather({ text = ("x"):rep(100 * rank), flag = rank == 1 }),
    tensor = dist.gather(own)[dist.size()]:totable(),
    broadcast = dist.broadcast(("%d"):format(rank):rep(3000000), dist.size() - 1):sub(-2),
    once = dist.on_rank_zero(dist.rank),
  }
end

-- Two rows with 3 and 97 targets. The logits are a bias alone, so its gradient is the softmax less
-- each class's share of the 100 targets.
function scenarios.uneven_lengths()
  local Bias = etude.model("Bias")
  function Bias:init()
    self.bias = nn.Parameter(etude.zeros({ 2 }))
  end
  function Bias:forward(batch)
    return self.bias:expand({ batch.target:numel(), 2 })
  end
  function Bias.loss(_, outputs, batch)
    return etude.cross_entropy(outputs, batch.target:flatten())
  end
  local short = etude.where(etude.arange(97):lt(3), 0, -100)
  local target = etude.stack({ short, etude.ones({ 97 }, "int64") })
  local trainer = runs.line({
    model = Bias(),
    train_dataloader = loader({ target = target }, 2),
    optimizers = etude.optim.SGD({ lr = 1 }),
  })
  trainer:fit()
  return { bias = trainer.state.model.bias:totable(), loss = trainer.state.loss:item() }
end

function scenarios.accuracy()
  local layer = nn.Linear(2, 2, { bias = false })
  layer.weight:detach():copy_(etude.tensor({ { 1, 0 }, { 0, 1 } }))
  local input = etude.tensor({ { 1, 0 } }, "float32"):expand({ 11, 2 })
  local eleven = loader({ input = input, target = etude.arange(11):ge(7):long() }, 4)
  local whole_batches = {
    batches = function(_, start)
      return eleven:batches(start)
    end,
  }
  local trainer = etude.Trainer({ model = etude.Classifier(layer) })
  return {
    trainer:eval({ eval_dataloader = eleven }).eval.accuracy,
    trainer.state.eval_timestamp.sample,
    trainer:eval({ eval_dataloader = whole_batches }).eval.accuracy,
    #etude.cat(trainer:predict(eleven)),
  }
end

-- Only the sample with input 1 goes through `rare`, and none through `unused`.
local function branching(strategy)
  local Branches = etude.model("Branches")
  function Branches:init()
    for _, name in ipairs({ "common", "rare", "unused" }) do
      self[name] = nn.Parameter(etude.ones({ 100 }))
    end
  end
  function Branches:forward(batch)
    local outputs = batch.input * self.common:sum()
    local is_rare = batch.input:eq(1):float()
    return is_rare:sum():item() > 0 and outputs + is_rare * self.rare:sum() or outputs
  end
  function Branches.loss(_, outputs)
    return outputs:mean()
  end
  local trainer = runs.line({
    model = Branches(),
    train_dataloader = runs.line_loader(4, 4),
    optimizers = etude.optim.SGD({ lr = 1, weight_decay = 0.5 }),
    parallelism_config = subjects.parallelism(strategy),
  })
  trainer:fit()
  local weights = runs.weights(trainer)
  return { weights.common[100], weights.rare[100], weights.unused[100] }
end

function scenarios.absent_gradients()
  return { branching("NO_SHARD"), branching("SHARD_GRAD_OP") }
end

function scenarios.unequal_start()
  local trainer = runs.line({ model = runs.Line(dist.rank()), max_duration = "1ba" })
  trainer:fit()
  return trainer.state.model.w:item()
end

function scenarios.decisions()
  local is_last = dist.rank() == dist.size() - 1
  local stopper = {
    batch_end = function(_, state)
      if is_last and state.timestamp.batch == 3 then
        state:stop_training()
      end
    end,
  }
  local evaluations, evaluated = runs.recorder({ "eval_start" })
  local stopped = runs.line({
    max_duration = "9ep",
    callbacks = { stopper, evaluations },
    eval_dataloader = runs.line_loader(4, 2),
    eval_interval = function(state, event)
      return is_last and event == "batch_end" and state.timestamp.batch == 2
    end,
  })
  stopped:fit()
  local timed = runs.line({ max_duration = "1sec", optimizers = etude.optim.SGD({ lr = 0 }) })
  timed:fit()
  return {
    stopped = stopped.state.timestamp.batch,
    evaluated = #evaluated,
    timed = timed.state.timestamp.batch,
  }
end

-- The last element of the gradient overflows, on the last rank alone, in the first batch.
function scenarios.skipped_step()
  local skipped = {}
  for index, strategy in ipairs(subjects.STRATEGIES) do
    local Wide = etude.model("Wide")
    function Wide:init()
      self.w = nn.Parameter(etude.zeros({ 120 }))
    end
    function Wide:forward(batch)
      local factors = etude.where(etude.arange(120):eq(119), batch.input:max(), 0)
      return (self.w * factors):sum()
    end
    function Wide.loss(_, outputs)
      return outputs
    end
    local input = etude.tensor({ 1, 1, 1e38, 1, 1, 1 }, "float32")
    local _, trainer = runs.warnings(function()
      return runs.line({
        model = Wide(),
        train_dataloader = loader({ input = input }, 3),
        optimizers = etude.optim.SGD({ lr = 1 }),
        precision = "amp_fp16",
        parallelism_config = subjects.parallelism(strategy),
      })
    end)
    trainer:fit()
    local state = trainer.state
    skipped[index] = { state:state_dict().loop.skipped_updates, state.model.w[120]:item() }
  end
  return skipped
end

function scenarios.listeners()
  local memory = etude.loggers.InMemory()
  local logger, logged = runs.recorder({ "log_metrics" }, tostring)
  local everywhere, heard = runs.recorder({ "batch_end" })
  local first_only, heard_first = runs.recorder({ "batch_end" })
  first_only.rank_zero_only = true
  runs
    .line({
      train_dataloader = runs.line_loader(12, 4),
      loggers = { memory, logger },
      callbacks = { everywhere, first_only, etude.callbacks.SpeedMonitor({ window_size = 1 }) },
    })
    :fit()
  local last = memory.most_recent_values
  local samples = last["throughput/samples_per_sec"]
  return {
    heard = { #heard, #heard_first, #logged > 0 },
    logged = {
      batch_size = samples / last["throughput/batches_per_sec"],
      devices = samples / last["throughput/device/samples_per_sec"],
    },
  }
end

function scenarios.logger_for_all(folder)
  local logger = etude.loggers.Tensorboard({ log_dir = folder, rank_zero_only = false })
  return runs.warnings(function()
    runs.line({ loggers = logger }):close()
  end)
end

function scenarios.once_a_batch()
  local bytes = {}
  for index, size in ipairs({ 12, 1 }) do
    local model = etude.Regressor(nn.Linear(1000, 100, { bias = false }))
    local fields = { input = etude.rand({ 12, 1000 }), target = etude.rand({ 12, 100 }) }
    local before = dist.traffic().all_reduce
    local batches = loader(fields, 12)
    runs
      .line({ model = model, train_dataloader = batches, device_train_microbatch_size = size })
      :fit()
    bytes[index] = dist.traffic().all_reduce - before
  end
  return bytes
end

-- The names of a step's launches, in order.
function scenarios.overlap()
  local layers = {}
  for index = 1, 4 do
    layers[index] = nn.Linear(600, 600, { bias = false })
  end
  local rows = etude.rand({ 4, 600 })
  local trainer = runs.line({
    model = etude.Regressor(nn.Sequential(layers)),
    train_dataloader = loader({ input = rows, target = rows }, 4),
  })
  local native, names = require("etude.native"), {}
  native.time_launches(true)
  trainer:fit()
  native.time_launches(false)
  for index, launch in ipairs((native.take_launches())) do
    names[index] = table.concat(launch.operators, ", ")
  end
  return table.concat(names, ", ")
end

function scenarios.replaced_gradients()
  local function train(callbacks)
    local options = { device_train_microbatch_size = 2, callbacks = callbacks }
    return subjects.train("gpt", "FULL_SHARD", options).weights
  end
  local copier = {
    after_backward = function(_, state)
      for _, parameter in ipairs(state.model:parameters()) do
        parameter.grad = parameter.grad * etude.ones({ 1 })
      end
    end,
  }
  return runs.largest_difference(train({}), train({ copier }))
end

function scenarios.model_folder(folder)
  local path = folder .. "/model"
  local saver = {
    epoch_end = function(_, state)
      etude.save_model(path, state.model, { example = state.model:example() })
    end,
  }
  local trained = subjects.train("gpt", "FULL_SHARD", { callbacks = { saver } })
  local loaded = runs.weights({ state = { model = etude.load_model(path) } })
  return runs.largest_difference(trained.weights, loaded)
end

return scenarios
