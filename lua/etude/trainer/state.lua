---The `state` that listeners get: a live view of the run, in both directions.
local Time = require("etude.time")
local class = require("etude.class")
local errors = require("etude.errors")
local losses = require("etude.trainer.losses")
local native = require("etude.native")
local tables = require("etude.tables")

---Counts of completed work, and the seconds that it took.
---@class etude.Timestamp
---@field iteration integer Completed in the whole run.
---@field epoch integer Completed in the whole run.
---@field batch integer Completed in the whole run.
---@field sample integer Completed in the whole run.
---@field token integer Completed in the whole run.
---@field epoch_in_iteration integer Completed in this iteration.
---@field token_in_iteration integer Completed in this iteration.
---@field batch_in_epoch integer Completed in this epoch.
---@field sample_in_epoch integer Completed in this epoch.
---@field token_in_epoch integer Completed in this epoch.
---@field total_wct number The seconds of the whole run.
---@field iteration_wct number The seconds of this iteration.
---@field epoch_wct number The seconds of this epoch.
---@field batch_wct number The seconds of the last batch.

---@class etude.State
---It can be set up to `batch_start`, and from `batch_end` on. New parameters are trained from their
---first gradient.
---@field model etude.Model
---It can be set at `after_dataloader` and `batch_start` (the whole batch), from `before_forward` to
---`after_backward` (the microbatch), and before the forward of an evaluation or a prediction.
---@field batch etude.Batch
---They can be set at `after_forward`, `before_loss`, `eval_after_forward` and
---`predict_after_forward`.
---@field outputs any
---It can be set at `after_loss` and `before_backward`. From `after_train_batch` on it is the whole
---batch's.
---@field loss etude.Tensor
---@field max_duration etude.Time It can be set at any time.
---@field timestamp etude.Timestamp The clock of training.
---@field previous_timestamp etude.Timestamp The clock of training before its last move.
---@field eval_timestamp etude.Timestamp The clock of the evaluation.
---@field predict_timestamp etude.Timestamp The clock of the prediction.
---@field event string What is happening; nil outside an event.
---@field replay integer How often this batch has been run before.
---@field total_loss_dict table<string, number> The batch's loss and its parts, as numbers.
---@field precision "fp32"|"amp_bf16"|"amp_fp16" As it is set.
---@field device_train_microbatch_size? integer As it is set, or fitted.
---Where the latest one lies in the batch of all ranks; `first` counts from 1.
---@field microbatch? { first: integer, rows: integer, batch_rows: integer }
---@field train_dataloader_len? integer The batches of an epoch.
---@field schedulers function[] The run's.
---@field loggers table[] The run's.
---@field dataloader? etude.Batches The loader that is being read.
---@field dataloader_label? string That loader's label.
---@field dataloader_len? integer That loader's batches.
---@field train_metrics table<string, any> Over the epoch so far.
---@field eval_metrics table<string, table<string, any>> By the evaluator's label.
---@field optimizers etude.Optimizer[] The run's.
---@field algorithms etude.Algorithm[] The run's.
---@field callbacks table[] The run's.
---@field evaluators etude.Evaluator[] The run's.
---@field run_name string The run's.
---@field autoresume boolean The run's.
---@field seed integer The run's.
---@field is_filler boolean This rank has no share of the batch, and shows rows that count for nothing.
---@field sharding_strategy "NO_SHARD"|"SHARD_GRAD_OP"|"FULL_SHARD" "NO_SHARD" in a single process.
---@field stop_training fun(self: etude.State) Ends the fit after the batch that has begun.
---@field elapsed_duration fun(self: etude.State): number The fraction of `max_duration` that has passed.
---Whether the clock's last move passed a multiple of the interval.
---@field has_passed fun(self: etude.State, interval: etude.TimeLike): boolean
---At `after_train_batch`: computes the gradients again before the update, with fresh random
---numbers. The loss, the metrics and the running statistics are those of the first time.
---@field replay_batch fun(self: etude.State)
---At `after_dataloader`: records a training step on that batch without running it, and fails if it
---would not fit the memory.
---@field rehearse fun(self: etude.State, batch: etude.Batch)
---At `after_dataloader` and `batch_start`: the rows in each microbatch, if the batch were cut as it
---is now.
---@field microbatch_size fun(self: etude.State): integer
---Adds a step to the training images' transform, unless it is there.
---@field insert_transform fun(self: etude.State, step: table|function): boolean
---Takes out a step that `insert_transform` has added.
---@field remove_transform fun(self: etude.State, step: table|function): boolean
---From `before_train_batch` to `after_train_batch`, or in an evaluation or a prediction: calls the
---function when that batch or pass is over, also after an error. The last given is called first.
---@field defer fun(self: etude.State, action: function)
---Gives the model the weights that are evaluated, until the result, held in a `<close>` variable,
---goes out of scope.
---@field use_evaluated_weights fun(self: etude.State): table
---@field state_dict fun(self: etude.State): table The whole run, as plain data and tensors.
---@field load_state_dict fun(self: etude.State, saved: table, options?: table) Restores what `state_dict` has given.

---@type table<string, fun(workload: etude.Workload, name: string): any>
local getters = {}

---@type table<string, fun(workload: etude.Workload, value: any)>
local setters = {}

for _, name in ipairs({ "model", "batch", "outputs", "eval_metrics", "run_name" }) do
  getters[name] = function(workload)
    return workload[name]
  end
end

for _, name in ipairs({
  "optimizers",
  "algorithms",
  "callbacks",
  "evaluators",
  "schedulers",
  "loggers",
  "precision",
  "autoresume",
}) do
  getters[name] = function(workload)
    return workload.options[name]
  end
end

local CLOCKS = { "timestamp", "previous_timestamp", "eval_timestamp", "predict_timestamp" }
for _, name in ipairs(CLOCKS) do
  getters[name] = function(workload)
    return tables.read_only("state." .. name, workload.loop:timestamp(name))
  end
end

for name, field in pairs({
  dataloader = "loader",
  dataloader_label = "label",
  dataloader_len = "length",
}) do
  getters[name] = function(workload)
    return workload.pass[field]
  end
end

getters.seed = native.get_seed

function getters.sharding_strategy(workload)
  return workload.team and workload.options.parallelism_config.strategy or "NO_SHARD"
end

function getters.is_filler(workload)
  return workload.pass.is_shared and workload.team.is_idle or false
end

function getters.event(workload)
  return workload.loop:event()
end

function getters.loss(workload)
  return workload.loop:loss()
end

function getters.replay(workload)
  return workload.loop:replay()
end

function getters.total_loss_dict(workload)
  local loss = workload.loop:loss()
  return loss and losses.read(loss, workload.loss_parts, "loss/train/") or {}
end

function getters.max_duration(workload)
  local value, unit = workload.loop:max_duration()
  return value and Time.new(value, unit)
end

function getters.train_metrics(workload)
  return workload.passes[workload.TRAINING]:values()
end

function getters.train_dataloader_len(workload)
  return workload.passes[workload.TRAINING].length
end

function getters.device_train_microbatch_size(workload)
  return (workload.paused or workload).size
end

function getters.microbatch(workload)
  return workload.piece_first
    and {
      first = workload.piece_first,
      rows = workload.piece_rows,
      batch_rows = workload.rows_of_all_ranks,
    }
end

---@type table<string, fun(workload: etude.Workload, ...: any): any>
local methods = {}

function methods.stop_training(workload)
  workload.loop:stop_training()
end

function methods.elapsed_duration(workload)
  return workload.loop:elapsed_duration()
end

function methods.has_passed(workload, interval)
  interval = getmetatable(interval) == Time and interval or Time(interval)
  return workload.loop:is_due(interval.value, interval.unit)
end

function methods.replay_batch(workload)
  workload.loop:replay_batch()
end

function methods.rehearse(workload, batch)
  if workload.loop:event() ~= "after_dataloader" then
    errors.fail("state:rehearse can be called only at after_dataloader")
  end
  require("etude.trainer.rehearsal").check(workload, batch)
end

function methods.microbatch_size(workload)
  return workload:coming_microbatch_size()
end

function methods.insert_transform(workload, step)
  return workload.transforms:insert(step, workload.passes[workload.TRAINING].loader)
end

function methods.remove_transform(workload, step)
  return workload.transforms:remove(step)
end

function methods.defer(workload, action)
  if type(action) ~= "function" then
    errors.fail("defer needs a function, but got %s", errors.describe(action))
  elseif not workload.deferred then
    errors.fail(
      "defer can be called only from before_train_batch to after_train_batch, "
        .. "or in an evaluation or a prediction"
    )
  end
  table.insert(workload.deferred, action)
end

function methods.use_evaluated_weights(workload)
  return require("etude.checkpoints.evaluated").lend(workload.options.algorithms, workload.model)
end

function methods.state_dict(workload)
  return require("etude.trainer.snapshot").take(workload)
end

function methods.load_state_dict(workload, saved, options)
  require("etude.trainer.snapshot").restore(workload, saved, options)
end

---@param name string
---@param expected string
---@param value any
local function refuse(name, expected, value)
  errors.fail("state.%s must be %s, but got %s", name, expected, errors.describe(value))
end

function setters.batch(workload, batch)
  workload.loop:check_write("batch")
  if type(batch) ~= "table" then
    refuse("batch", "a table of named tensors", batch)
  end
  workload.batch = batch
end

function setters.outputs(workload, outputs)
  workload.loop:check_write("outputs")
  workload.outputs = outputs
end

function setters.loss(workload, loss)
  workload.loop:check_write("loss")
  workload.loop:set_loss((losses.combine(loss, "setting state.loss")))
end

function setters.model(workload, model)
  workload.loop:check_write("model")
  if not class.is_instance(model, require("etude.nn.module")) then
    refuse("model", "a model", model)
  end
  workload:set_model(model)
end

function setters.max_duration(workload, given)
  local duration = Time(given)
  workload.loop:set_max_duration(duration.value, duration.unit)
end

---@param name any
local function require_field(name)
  if not getters[name] and not methods[name] then
    errors.unknown("state", "field", name, tables.sorted_keys(tables.merge(getters, methods)))
  end
end

---@param workload etude.Workload
---@return etude.State
return function(workload)
  local bound = {}
  for name, method in pairs(methods) do
    bound[name] = function(_, ...)
      return method(workload, ...)
    end
  end

  return setmetatable({}, {
    loop = workload.loop, -- for algorithms in C
    __index = function(_, name)
      if getters[name] then
        return getters[name](workload, name)
      end
      return bound[name] or require_field(name)
    end,
    __newindex = function(_, name, value)
      require_field(name)
      if not setters[name] then
        local settable = table.concat(tables.sorted_keys(setters), ", ")
        errors.fail("state.%s cannot be set; the fields that can are %s", name, settable)
      end
      setters[name](workload, value)
    end,
  })
end
