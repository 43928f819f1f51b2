---The Trainer: checks a recipe, and hands it to the loop in C.
local Fits = require("etude.trainer.fits")
local Logger = require("etude.trainer.logger")
local Pass = require("etude.trainer.pass")
local Workload = require("etude.trainer.workload")
local algorithms = require("etude.trainer.algorithms")
local checkpoints = require("etude.checkpoints")
local class = require("etude.class")
local defaults = require("etude.trainer.defaults")
local errors = require("etude.errors")
local etude = require("etude")
local exchange = require("etude.dist.exchange")
local listeners = require("etude.trainer.listeners")
local loaders = require("etude.trainer.loaders")
local native = require("etude.native")
local new_state = require("etude.trainer.state")
local on_close = require("etude.on_close")
local option = require("etude.option")
local schemas = require("etude.trainer.options")
local settings = require("etude.trainer.settings")
local tables = require("etude.tables")

---Runs a model over a loader, and raises events for algorithms, callbacks and loggers.
---@class etude.Trainer: etude.Object
---@field state etude.State What its listeners get too.
---@field logger etude.Logger Passes values on to all of its loggers.
---@field _workload etude.Workload
---@overload fun(options: table): etude.Trainer
local Trainer = class.new("Trainer")

---@param given table
---@return table
local function resolve(given)
  local options = tables.merge(schemas.DEFAULTS, option.resolve("Trainer", schemas.TRAINER, given))
  options.optimizers = options.optimizers or { etude.optim.SGD({ lr = 0.1 }) }
  options.run_name = options.run_name or os.getenv("RUN_NAME")
  if defaults.is_restart and options.save_folder and not options.save_weights_only then
    options.resumes_only_its_launch, options.autoresume = not options.autoresume, true
  end
  options.parallelism_config = schemas.parallelism(options.parallelism_config)
  local length = options.iteration_length
  if length and (length.value < 1 or length.unit ~= "ep" and length.unit ~= "tok") then
    errors.fail("iteration_length must be at least 1, in ep or tok, but is %s", length)
  end
  if defaults.trial then
    defaults.trial(options)
  end
  listeners.complete(options)
  return options
end

---@param options table
---@return etude.Workload
local function new_workload(options)
  local workload = Workload(options)
  workload.state, workload.logger = new_state(workload), Logger(options.loggers, workload.loop)
  workload.fits, workload.seed = Fits(workload), options.seed and native.get_seed()
  workload.run_name = options.run_name or os.date("run-%Y%m%d-%H%M%S") --[[@as string]]
  if not exchange.is_alone() then
    workload.team = require("etude.trainer.team")(workload)
  end
  settings.apply(workload, tables.merge(options))
  if options.max_duration then
    workload.state.max_duration = workload.fits:scaled(options.max_duration)
  end
  if options.iteration_length then
    workload.loop:set_iteration_length(
      options.iteration_length.value,
      options.iteration_length.unit
    )
  end
  listeners.attach(workload)

  -- Made last, so that it is finalized before the loop and the listeners can still see the state.
  workload.closer = setmetatable({}, {
    __gc = function()
      listeners.close(workload)
    end,
  })
  return workload
end

---@param workload etude.Workload
local function start(workload)
  workload.loop:raise("init")
  workload.loop:raise("before_load")
  if not defaults.dry_run then
    local resumed = checkpoints.load(workload.options, workload.state)
    workload.fits.resuming = resumed and workload.fits.saved ~= nil
  end
  workload.loop:raise("after_load")
end

---These are the engine's, and another Trainer may have set its own.
---@param options table
local function set_engine(options)
  if options.device and options.device ~= etude.info().device then
    etude.configure({ device = options.device })
  end
  if options.deterministic_mode ~= nil then
    etude.deterministic_mode(options.deterministic_mode)
  end
  if options.allow_tf32 ~= nil then
    etude.allow_tf32(options.allow_tf32)
  end
end

---@param given table
function Trainer:init(given)
  local options = resolve(given)
  if options.seed then
    etude.seed(options.seed)
  end
  set_engine(options)
  local workload = new_workload(options)
  self._workload, self.state, self.logger = workload, workload.state, workload.logger

  -- If this fails, what the listeners have taken, such as a folder's lock, is given back at once.
  local has_started = false
  local _ <close> = on_close(function()
    if not has_started then
      self:close()
    end
  end)
  start(workload)
  has_started = true
end

---@param method string
---@return etude.Workload
function Trainer:_open_workload(method)
  local workload = self._workload
  if not workload then
    errors.fail("call %s with a colon, as in trainer:%s()", method, method)
  elseif workload.closed then
    errors.fail("%s cannot be called on a trainer that has been closed", method)
  end
  if workload.seed and workload.seed ~= native.get_seed() then
    native.set_seed(workload.seed) -- another Trainer has set its own
  end
  set_engine(workload.options)
  if workload.team then
    workload.team:configure()
  end
  return workload
end

---@param workload etude.Workload
local function notice_new_order(workload)
  local pass = workload.passes[Workload.TRAINING]
  local saved, own = pass.saved_order, pass:describe_order()
  pass.saved_order = nil
  if saved and saved ~= own and workload.state.timestamp.batch_in_epoch > 0 then
    local notice =
      "the saved epoch had %s, and this one has %s: its rest may skip or repeat samples"
    table.insert(workload.notices, notice:format(saved, own))
  end
end

---@param workload etude.Workload
local function announce(workload)
  notice_new_order(workload)
  for _, notice in ipairs(workload.notices) do
    errors.warn("%s", notice)
    workload.logger:log_text("trainer/notice", notice)
  end
  workload.notices = {}

  local options, state = workload.options, workload.state
  if options.log_traces then
    workload.logger:log_text("trainer/algorithms", algorithms.describe(options.algorithms))
  end
  for _, scheduler in ipairs(options.schedulers) do
    if type(scheduler) == "table" and scheduler.check then
      scheduler:check(state, options.scale_schedule_ratio)
    end
  end
  if state.timestamp.batch == 0 then
    workload.logger:log_hyperparameters({
      model = state.model.class_name,
      optimizer = options.optimizers[1] and options.optimizers[1].class_name,
      max_duration = tostring(state.max_duration),
      precision = options.precision,
      seed = state.seed,
    })
  end
end

---@param workload etude.Workload
local function check_iterations(workload)
  for number in ipairs(workload.options.evaluators) do
    local time = assert(workload.passes[number].interval).time
    if
      time
      and time.unit == "iter"
      and time.value > 0
      and not workload.options.iteration_length
    then
      errors.fail("eval_interval is in iterations, so set iteration_length")
    end
  end
end

---@param workload etude.Workload
---@param given? table
---@return boolean goes_ahead False if the resumed run has done this fit already.
local function begin_fit(workload, given)
  if workload.loop:event() then
    errors.fail("fit cannot be called from inside the same trainer's run")
  end
  local options = option.resolve("fit", schemas.FIT, given)
  local duration, reset_time = options.duration, options.reset_time
  options.duration, options.reset_time = nil, nil
  local is_first_loader = not workload.options.train_dataloader
    and workload.options.scale_schedule_ratio ~= 1
  settings.apply(workload, options)
  if not workload.options.train_dataloader then
    errors.fail("fit needs a train_dataloader")
  end
  check_iterations(workload)
  if workload.options.max_duration and (options.scale_schedule_ratio or is_first_loader) then
    workload.state.max_duration = workload.fits:scaled(workload.options.max_duration)
  end

  if not workload.fits:begin(duration, reset_time) then
    return false
  end
  workload:set_model(workload.model) -- it may have had surgery since the last fit
  workload.optimizers.flags:begin_fit(workload.model, workload.fits)
  if workload.team then
    workload.team:equalize()
  end
  announce(workload)
  return true
end

---@param workload etude.Workload
local function finish_fit(workload)
  workload.fits:finish()
  if workload.team then
    workload.team:equalize_buffers()
  end
end

---Trains until max_duration. After an error, calling it again goes on from the last completed batch.
---@param given? table
function Trainer:fit(given)
  local workload = Trainer._open_workload(self or {}, "fit")
  if begin_fit(workload, given) then
    workload.loop:fit()
    finish_fit(workload)
  end
end

---One batch of a fit, for a host that keeps its own loop.
function Trainer:_step()
  local workload = self:_open_workload("fit")
  if workload.loop:is_fitting() or begin_fit(workload) then
    workload.loop:step()
    if not workload.loop:is_fitting() then
      finish_fit(workload)
    end
  end
end

---Evaluates now, and returns the metrics by label and then by name.
---@param given? { eval_dataloader?: any, subset_num_batches?: integer }
---@return table<string, table<string, any>>
function Trainer:eval(given)
  local workload = Trainer._open_workload(self or {}, "eval")
  local options = option.resolve("eval", schemas.EVAL, given)
  local own = workload.options.evaluators
  local evaluators = options.eval_dataloader or own
  if #evaluators == 0 then
    errors.fail("eval needs an eval_dataloader")
  end
  settings.check_labels(evaluators)

  local is_own = evaluators == own and not options.subset_num_batches
  for offset, evaluator in ipairs(is_own and {} or evaluators) do
    workload.passes[#own + offset] =
      settings.pass_for(evaluator, workload.options, options.subset_num_batches)
  end
  workload.loop:eval(is_own and 1 or #own + 1, #evaluators)

  local results = {}
  for _, evaluator in ipairs(evaluators) do
    results[evaluator.label] = workload.eval_metrics[evaluator.label]
  end
  return results
end

---Runs the model over a loader, in evaluation mode and without gradients.
---@param loader etude.Batches
---@param given? { subset_num_batches?: integer, return_outputs?: boolean }
---@return any[]? outputs One for each batch.
function Trainer:predict(loader, given)
  local workload = Trainer._open_workload(self or {}, "predict")
  loader =
    option.check("predict", "its first argument", loaders.option({ required = true }), loader)
  local options = option.resolve("predict", schemas.PREDICT, given)
  local outputs = options.return_outputs and {} or nil
  workload.passes[Workload.PREDICTING] =
    Pass({ label = "predict", loader = loader, subset = options.subset_num_batches })
  workload.predictions = outputs
  workload.loop:predict()
  workload.predictions = nil
  return outputs
end

---The algorithms in the order in which they run, one to a line, with their phases and events.
---@return string
function Trainer:describe_algorithms()
  local workload = Trainer._open_workload(self or {}, "describe_algorithms")
  return algorithms.describe(workload.options.algorithms)
end

---Lets the listeners finish: files are flushed and locks given back. It also happens when the
---trainer is collected, or held in a <close> variable that goes out of scope.
function Trainer:close()
  listeners.close(self._workload)
end

Trainer.__close = Trainer.close

return Trainer
