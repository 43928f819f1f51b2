---One run of a comparison, in the process that runs the recipe: bends each Trainer to the length
---and the seed that were asked for, and measures it.
local CheckpointSaver = require("etude.callbacks.checkpoint_saver")
local Diversion = require("etude.cli.compare.diversion")
local Stopwatch = require("etude.cli.compare.stopwatch")
local Trainer = require("etude.trainer")
local class = require("etude.class")
local defaults = require("etude.trainer.defaults")
local errors = require("etude.errors")
local etude = require("etude")
local failure = require("etude.cli.failure")
local files = require("etude.cli.compare.files")
local listener = require("etude.listener")
local native = require("etude.native")
local on_close = require("etude.on_close")
local sources = require("etude.cli.compare.sources")
local tables = require("etude.tables")

---What the command writes to request.json.
---@class etude.cli.Request
---@field digest string Of the recipe, when the comparison began.
---@field length number
---@field without? string The algorithm to drop.

---What the run writes to outcome.json, after each fit and each later evaluation.
---@class etude.cli.Outcome
---@field seconds number
---@field cpu_seconds number
---@field steps integer
---@field algorithms string[] All that the recipe asked for.
---@field evaluations { label: string, metrics: table<string, number|string> }[] Of the final weights.
---@field sources table<string, string>

---@class etude.cli.Trial: etude.Object
---@field request etude.cli.Request
---@field stopwatch etude.cli.Stopwatch
---@field evaluations { label: string, metrics: table, moment: string }[]
---@field is_fitting? boolean
---@field has_fitted? boolean
---@overload fun(folder: string, recipe: string): etude.cli.Trial
local Trial = class.new("Trial")

---@param folder string
---@param recipe string
function Trial:init(folder, recipe)
  self.request = files.read_json(folder .. "/request.json") --[[@as etude.cli.Request]]
    or failure.usage("--trial is for the use of etude compare")
  if files.digest(recipe) ~= self.request.digest then
    failure.fail(recipe .. " has changed since the comparison began")
  end
  self.folder, self.sources, self.stopwatch = folder, sources.watch(recipe), Stopwatch()
  self.steps, self.algorithms, self.evaluations = 0, {}, {}
end

function Trial:store()
  local evaluations = {}
  for index, evaluation in ipairs(self.evaluations) do
    evaluations[index] = { label = evaluation.label, metrics = evaluation.metrics }
  end
  files.write_json(self.folder .. "/outcome.json", {
    seconds = self.stopwatch.seconds,
    cpu_seconds = self.stopwatch.cpu_seconds,
    steps = self.steps,
    algorithms = tables.sorted_keys(self.algorithms),
    evaluations = evaluations,
    sources = self.sources,
  })
end

---@param label string
---@return integer? index
function Trial:find_evaluation(label)
  for index, evaluation in ipairs(self.evaluations) do
    if evaluation.label == label then
      return index
    end
  end
end

---The epoch counts too, since a method such as EMA may still change the weights at its end.
---@param state etude.State
---@return string
local function moment_of(state)
  return ("%dep %dba"):format(state.timestamp.epoch, state.timestamp.batch)
end

---A plain loader is always labelled "eval", so a test after the fit must not replace the validation.
---@param state etude.State
function Trial:note_evaluation(state)
  local own_label, metrics = assert(state.dataloader_label), {}
  for name, value in pairs(state.eval_metrics[own_label]) do
    metrics[name] = type(value) == "number" and value or nil
  end
  local label, uses = own_label, 1
  while not self.is_fitting and self:find_evaluation(label) do
    uses = uses + 1
    label = ("%s#%d"):format(own_label, uses)
  end
  self.evaluations[self:find_evaluation(label) or #self.evaluations + 1] =
    { label = label, metrics = metrics, moment = moment_of(state) }
  if self.has_fitted and not self.is_fitting then
    self:store()
  end
end

---@return table callback
function Trial:new_probe()
  local function pause()
    self.stopwatch:pause()
  end
  local function resume()
    self.stopwatch:resume()
  end
  return {
    name = "Trial",
    eval_before_all = pause,
    eval_after_all = resume,
    eval_standalone_start = pause,
    eval_standalone_end = resume,
    eval_end = function(_, state)
      self:note_evaluation(state)
    end,
  }
end

---@param methods etude.Algorithm[]
---@return etude.Algorithm[] kept
function Trial:ablate(methods)
  local kept, uses = {}, {}
  for _, method in ipairs(methods) do
    local name = listener.name_of(method)
    uses[name] = (uses[name] or 0) + 1
    name = uses[name] == 1 and name or ("%s#%d"):format(name, uses[name])
    self.algorithms[name] = true
    kept[#kept + 1] = name ~= self.request.without and method or nil
  end
  return kept
end

---@param options table A Trainer's.
function Trial:adjust(options)
  options.scale_schedule_ratio = options.scale_schedule_ratio * self.request.length
  options.algorithms = self:ablate(options.algorithms)
  options.callbacks = tables.merge(options.callbacks)
  table.insert(options.callbacks, self:new_probe())

  local silent = {}
  for _, logger in ipairs(options.loggers) do
    silent[#silent + 1] = logger.class_name == "InMemory" and logger or nil
  end
  options.loggers, options.profiler = silent, nil
  options.progress_bar, options.log_to_console = false, false
end

---@param given any The options of a fit, which the Trainer has yet to check.
---@param first_batch integer
---@return any
function Trial:adjust_fit(given, first_batch)
  local own = type(given) == "table" and given or {}
  if first_batch > 0 and self.steps == 0 and not (own.duration or own.reset_time) then
    errors.fail(
      "this run would go on from batch %d of another; to compare it, resume with autoresume, "
        .. "or set load_weights_only",
      first_batch
    )
  elseif type(own.scale_schedule_ratio) == "number" then
    local ratio = own.scale_schedule_ratio * self.request.length
    return tables.merge(own, { scale_schedule_ratio = ratio })
  end
  return given
end

---Keeps what was measured on the final weights, and runs the evaluators that were not due then.
---@param trainer etude.Trainer
function Trial:evaluate_the_rest(trainer)
  local final = {}
  for _, evaluation in ipairs(self.evaluations) do
    final[#final + 1] = evaluation.moment == moment_of(trainer.state) and evaluation or nil
  end
  self.evaluations = final
  for _, evaluator in ipairs(trainer.state.evaluators) do
    if not self:find_evaluation(evaluator.label) then
      trainer:eval({ eval_dataloader = evaluator })
    end
  end
end

---@param fit function The Trainer's own.
---@param trainer etude.Trainer
---@param given any
function Trial:time_fit(fit, trainer, given)
  local first_batch = trainer.state.timestamp.batch
  given = self:adjust_fit(given, first_batch)
  first_batch = type(given) == "table" and given.reset_time and 0 or first_batch

  self.evaluations, self.is_fitting = {}, true
  local _ <close> = on_close(function()
    self.is_fitting = false
    self.steps = self.steps + trainer.state.timestamp.batch - first_batch
  end)
  local _ <close> = self.stopwatch:span(true)
  fit(trainer, given)
end

function Trial:measure_fits()
  local fit = Trainer.fit

  ---@diagnostic disable-next-line: duplicate-set-field
  function Trainer.fit(trainer, given)
    if not class.is_instance(trainer, Trainer) or self.is_fitting then
      return fit(trainer, given) -- a mistake for it to explain, or a part of the outer fit
    end
    self:time_fit(fit, trainer, given)
    self:evaluate_the_rest(trainer)
    self.has_fitted = true
    self:store()
  end
end

function Trial:leave_out_checkpoints()
  for event in
    pairs(listener.events_of(CheckpointSaver --[[@as table]]))
  do
    local hear = CheckpointSaver[event]
    CheckpointSaver[event] = function(...)
      local _ <close> = self.stopwatch:span(false)
      hear(...)
    end
  end
end

---A recipe that sets its own seed would otherwise give one run many times, and no spread.
local function shift_seeds()
  local seed, shift = etude.seed, native.get_seed()
  etude.seed = native.keeping_caller(function(own)
    return seed(type(own) == "number" and own + shift or own)
  end)
  etude.random.seed = etude.seed
end

local trial = {}

---Call it before the recipe, once the seed is set.
---@param folder string Holds the request, and gets the outcome and the recipe's files.
---@param recipe string
function trial.prepare(folder, recipe)
  local own = Trial(folder, recipe)
  function defaults.trial(options)
    own:adjust(options)
  end
  own:measure_fits()
  own:leave_out_checkpoints()
  shift_seeds()
  Diversion(folder .. "/files"):start()
end

return trial
