---The Trainer: checks a recipe, and hands it to the loop in C.
local Logger = require("etude.trainer.logger")
local Pass = require("etude.trainer.pass")
local Workload = require("etude.trainer.workload")
local algorithm = require("etude.algorithm")
local class = require("etude.class")
local defaults = require("etude.trainer.defaults")
local errors = require("etude.errors")
local etude = require("etude")
local listener = require("etude.listener")
local new_state = require("etude.trainer.state")
local option = require("etude.option")
local schemas = require("etude.trainer.options")
local time = require("etude.time")

---@class etude.Trainer: etude.Object
---@field state etude.State
---@field logger etude.Logger
---@overload fun(options: table): etude.Trainer
local Trainer = class.new("Trainer")

---@param evaluators etude.Evaluator[]
local function check_labels(evaluators)
  local taken = { train = true, train_epoch = true }
  for _, evaluator in ipairs(evaluators) do
    if taken[evaluator.label] then
      errors.fail("the label '%s' is taken; give each etude.Evaluator its own", evaluator.label)
    end
    taken[evaluator.label] = true
  end
end

---@param loop etude.Loop
---@param objects table[]
---@param role "algorithm"|"callback"|"logger"
local function add_listeners(loop, objects, role)
  for index, object in ipairs(objects) do
    local heard = listener.events_of(object)
    if next(heard) == nil and not (role == "logger" and (object.log_metrics or object.log_hyperparameters)) then
      errors.fail("%s %d has no method named after an event, such as batch_end", role, index)
    end
    local phase = role == "algorithm" and algorithm.phase_number(object) or 0
    loop:add_listener(object, listener.name_of(object), role, phase, heard)
  end
end

---@param given table
---@return table
local function resolve(given)
  local options = option.resolve("Trainer", schemas.TRAINER, given)
  options.optimizers = options.optimizers or { etude.optim.SGD({ lr = 0.1 }) }
  options.evaluators = options.eval_dataloader or {}
  check_labels(options.evaluators)
  algorithm.check_conflicts(options.algorithms)

  local has_bar = false
  for _, logger in ipairs(options.loggers) do
    has_bar = has_bar or logger.class_name == "ProgressBar"
  end
  if not has_bar and (options.progress_bar or options.progress_bar == nil and defaults.progress_bar) then
    table.insert(options.loggers, etude.loggers.ProgressBar())
  end
  return options
end

---@param given table
function Trainer:init(given)
  local options = resolve(given)
  if options.seed then
    etude.seed(options.seed)
  end

  local workload = Workload(options)
  local loop = workload.loop
  self.state, self.logger = new_state(workload), Logger(options.loggers, loop)
  self._workload, workload.state, workload.logger = workload, self.state, self.logger

  if options.train_dataloader then
    workload:set_train_loader(options.train_dataloader)
  end
  if options.max_duration then
    self.state.max_duration = options.max_duration
  end
  for number, evaluator in ipairs(options.evaluators) do
    local interval = evaluator.eval_interval or options.eval_interval
    loop:add_evaluator(interval.value, interval.unit)
    workload.passes[number] = Pass(evaluator.label, evaluator.dataloader)
  end
  add_listeners(loop, options.algorithms, "algorithm")
  add_listeners(loop, options.callbacks, "callback")
  add_listeners(loop, options.loggers, "logger")
  loop:init()
end

---Trains until max_duration. After an error, calling it again goes on from the last completed batch.
---@param options? { duration?: etude.TimeLike, train_dataloader?: etude.Batches }
function Trainer:fit(options)
  local workload = self._workload
  options = option.resolve("fit", schemas.FIT, options)
  if workload.loop:event() then
    errors.fail("fit cannot be called from inside the same trainer's run")
  end
  if options.train_dataloader then
    workload:set_train_loader(options.train_dataloader)
  elseif not workload.passes[0] then
    errors.fail("fit needs a train_dataloader")
  end

  local duration = options.duration
  if duration then
    local counter = time.COUNTERS[duration.unit] or errors.fail("fit: the duration cannot be in dur")
    self.state.max_duration = time.new(self.state.timestamp[counter] + duration.value, duration.unit)
  end
  workload.model_is_new = true
  workload.loop:fit()
end

---Evaluates now, and returns the metrics by label and then by name.
---@param options? { eval_dataloader?: etude.Batches|etude.Evaluator|etude.Evaluator[] }
---@return table<string, table<string, any>>
function Trainer:eval(options)
  local workload = self._workload
  local own = workload.options.evaluators
  local others = option.resolve("eval", schemas.EVAL, options).eval_dataloader
  local evaluators = others or own
  if #evaluators == 0 then
    errors.fail("eval needs an eval_dataloader")
  end
  check_labels(evaluators)

  local first = others and #own + 1 or 1
  for offset, evaluator in ipairs(others or {}) do
    workload.passes[#own + offset] = Pass(evaluator.label, evaluator.dataloader)
  end
  workload.loop:eval(first, #evaluators)

  local results = {}
  for _, evaluator in ipairs(evaluators) do
    results[evaluator.label] = workload.eval_metrics[evaluator.label]
  end
  return results
end

return Trainer
