---The `state` that listeners get: a live view of the run, in both directions.
local class = require("etude.class")
local errors = require("etude.errors")
local native = require("etude.native")
local tables = require("etude.tables")
local time = require("etude.time")

---Counts of completed work, and the seconds that it took.
---@class etude.Timestamp
---@field epoch integer
---@field batch integer
---@field sample integer
---@field token integer
---@field batch_in_epoch integer
---@field sample_in_epoch integer
---@field token_in_epoch integer
---@field total_wct number
---@field epoch_wct number
---@field batch_wct number

---@class etude.State
---@field model etude.Model
---@field batch etude.Batch
---@field outputs any
---@field loss etude.Tensor
---@field max_duration etude.Time
---@field timestamp etude.Timestamp
---@field previous_timestamp etude.Timestamp
---@field eval_timestamp etude.Timestamp
---@field event? string
---@field dataloader? etude.Batches
---@field dataloader_label? string
---@field dataloader_len? integer
---@field train_metrics table<string, any> Over the epoch so far.
---@field eval_metrics table<string, table<string, any>> By the evaluator's label.
---@field optimizers etude.Optimizer[]
---@field algorithms etude.Algorithm[]
---@field callbacks table[]
---@field evaluators etude.Evaluator[]
---@field run_name? string
---@field seed integer
---@field stop_training fun(self: etude.State)
---@field elapsed_duration fun(self: etude.State): number

---@type table<string, fun(workload: etude.Workload, name: string): any>
local getters = {}

---@type table<string, fun(workload: etude.Workload, value: any)>
local setters = {}

for _, name in ipairs({ "model", "batch", "outputs", "eval_metrics" }) do
  getters[name] = function(workload)
    return workload[name]
  end
end

for _, name in ipairs({ "optimizers", "algorithms", "callbacks", "evaluators", "run_name" }) do
  getters[name] = function(workload)
    return workload.options[name]
  end
end

for _, name in ipairs({ "timestamp", "previous_timestamp", "eval_timestamp" }) do
  getters[name] = function(workload)
    return tables.read_only("state." .. name, workload.loop:timestamp(name))
  end
end

for name, field in pairs({ dataloader = "loader", dataloader_label = "label", dataloader_len = "length" }) do
  getters[name] = function(workload)
    return workload.pass and workload.pass[field]
  end
end

getters.seed = native.get_seed

function getters.event(workload)
  return workload.loop:event()
end

function getters.loss(workload)
  return workload.loop:loss()
end

function getters.max_duration(workload)
  local value, unit = workload.loop:max_duration()
  return value and time.new(value, unit)
end

function getters.train_metrics(workload)
  return workload.passes[0] and workload.passes[0]:values() or {}
end

function getters.stop_training(workload)
  return function()
    workload.loop:stop_training()
  end
end

function getters.elapsed_duration(workload)
  return function()
    return workload.loop:elapsed_duration()
  end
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
  if not native.functions.is_tensor(loss) then
    refuse("loss", "a tensor", loss)
  end
  workload.loop:set_loss(loss)
end

function setters.model(workload, model)
  workload.loop:check_write("model")
  if not class.is_instance(model, require("etude.nn.module")) then
    refuse("model", "a model", model)
  end
  workload:set_model(model)
end

function setters.max_duration(workload, given)
  local duration = time.parse(given)
  workload.loop:set_max_duration(duration.value, duration.unit)
end

---@param name any
local function require_field(name)
  if not getters[name] then
    errors.unknown("state", "field", name, tables.sorted_keys(getters))
  end
end

---@param workload etude.Workload
---@return etude.State
return function(workload)
  return setmetatable({}, {
    __index = function(_, name)
      require_field(name)
      return getters[name](workload, name)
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
