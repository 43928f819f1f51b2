---Chooses a run's listeners, hands them to the loop, and closes them.
local algorithm = require("etude.algorithm")
local algorithms = require("etude.trainer.algorithms")
local checkpoints = require("etude.checkpoints")
local defaults = require("etude.trainer.defaults")
local errors = require("etude.errors")
local etude = require("etude")
local exchange = require("etude.dist.exchange")
local listener = require("etude.listener")

local listeners = {}

local ROLES = { "algorithm", "callback", "logger" }
local LOGGING_METHODS =
  { "log_metrics", "log_hyperparameters", "log_images", "log_text", "log_table", "upload_file" }
local PROFILED_ACTIONS = { "fetch", "split", "forward", "loss", "measure", "update", "log_batch" }

---@param options table
local function add_display(options)
  for _, logger in ipairs(options.loggers) do
    if logger.class_name == "ProgressBar" or logger.class_name == "Console" then
      return
    end
  end
  if options.log_to_console then
    table.insert(options.loggers, etude.loggers.Console())
  elseif options.progress_bar or options.progress_bar == nil and defaults.progress_bar then
    table.insert(options.loggers, etude.loggers.ProgressBar())
  end
end

---@param objects table[]
---@param usually boolean Whether one that does not say is for rank 0 alone.
---@return table[]
local function for_other_ranks(objects, usually)
  local kept = {}
  for _, object in ipairs(objects) do
    if object.rank_zero_only == false or object.rank_zero_only == nil and not usually then
      table.insert(kept, object)
    end
  end
  return kept
end

---Adds those that other options ask for, and drops those that are for another rank.
---@param options table
function listeners.complete(options)
  algorithm.check_conflicts(options.algorithms)
  if defaults.dry_run then
    options.callbacks, options.loggers, options.profiler = { defaults.dry_run() }, {}, nil
    return
  end
  if options.profiler then
    table.insert(options.callbacks, options.profiler)
  end
  for _, callback in ipairs(checkpoints.callbacks(options)) do
    table.insert(options.callbacks, callback)
  end
  add_display(options)
  if not exchange.is_rank_zero() then
    options.callbacks = for_other_ranks(options.callbacks, false)
    options.loggers = for_other_ranks(options.loggers, true)
  end
end

---@param object table
---@param role string
---@return boolean
local function hears_without_events(object, role)
  for _, method in ipairs(role == "logger" and LOGGING_METHODS or {}) do
    if object[method] then
      return true
    end
  end
  return object.close ~= nil
end

---@param workload etude.Workload
---@param profiler table
local function profile(workload, profiler)
  local role_of = {}
  for _, role in ipairs(ROLES) do
    for _, object in ipairs(workload.options[role .. "s"]) do
      role_of[object] = object ~= profiler and role or nil
    end
  end

  local notify = workload.notify
  function workload.notify(self, object, event)
    local role = role_of[object]
    local _ <close> = role and profiler:span(role, listener.name_of(object) .. "/" .. event)
    notify(self, object, event)
  end
  for _, name in ipairs(PROFILED_ACTIONS) do
    local action = workload[name]
    workload[name] = function(self, index)
      local _ <close> = profiler:span("trainer", name)
      return action(self, index)
    end
  end
end

---@param workload etude.Workload
function listeners.attach(workload)
  for _, role in ipairs(ROLES) do
    for index, object in ipairs(workload.options[role .. "s"]) do
      local heard = role == "algorithm" and algorithms.events_of(object)
        or listener.events_of(object)
      if next(heard) == nil and not hears_without_events(object, role) then
        errors.fail("%s %d has no method named after an event, such as batch_end", role, index)
      end
      if (object.state_dict == nil) ~= (object.load_state_dict == nil) then
        errors.fail(
          "%s needs both state_dict and load_state_dict, or neither",
          listener.name_of(object)
        )
      end
      local phase = role == "algorithm" and algorithm.phase_number(object) or 0
      workload.loop:add_listener(object, listener.name_of(object), role, phase, heard)
    end
  end
  algorithms.attach(workload)
  if workload.options.profiler then
    profile(workload, workload.options.profiler)
  end
end

---One that fails does not keep the others from closing.
---@param workload etude.Workload
function listeners.close(workload)
  if workload.closed then
    return
  end
  workload.closed = true
  for _, role in ipairs(ROLES) do
    for _, object in ipairs(workload.options[role .. "s"]) do
      if object.close then
        local closed, problem = pcall(object.close, object, workload.state, workload.logger)
        if not closed then
          errors.warn("%s failed to close: %s", listener.name_of(object), tostring(problem))
        end
      end
    end
  end
end

return listeners
