---What the callbacks that end a run share: finding a metric, at the right events.
local errors = require("etude.errors")
local etude = require("etude")
local lower_is_better = require("etude.measuring.lower_is_better")
local tables = require("etude.tables")

local option = etude.option

local stopper = {}

---@class etude.Stopper: etude.Listener
---@field observe fun(self: any, value: number, timestamp: etude.Timestamp)
---@field is_done fun(self: any): boolean From saved fields alone, so that a resumed run agrees.
---@field watches_batches fun(self: any): boolean Whether to read a training metric at each batch.
---@field observed_at? integer The count of batches at the last reading in this fit.
---@field _is_standalone? boolean
local Stopper = {}

---@param a number
---@param b number
---@return boolean
local function less(a, b)
  return a < b
end

---@param a number
---@param b number
---@return boolean
local function greater(a, b)
  return a > b
end

local COMPARISONS = { less = less, lt = less, greater = greater, gt = greater }

local OPTIONS = {
  monitor = option.string({ required = true, doc = "The metric's name, such as accuracy." }),
  dataloader_label = option.string({ default = "eval", doc = "An evaluator's label, or train." }),
  comp = option.custom(
    "'less', 'lt', 'greater', 'gt' or a function of two numbers",
    function(given)
      return type(given) == "function" and given or COMPARISONS[given]
    end,
    { doc = "Which is better. By default less for a loss, error, entropy or perplexity." }
  ),
}

---@param value number
---@param other number
---@return boolean
function Stopper:is_better(value, other)
  local compare = self.options.comp or lower_is_better(self.options.monitor) and less or greater
  return compare(value, other)
end

---@param known table<string, any> By the names of the metrics.
function Stopper:_require_metric(known)
  if known[self.options.monitor] == nil then
    local owner = ("%s: '%s'"):format(self.class_name, self.options.dataloader_label)
    if next(known) == nil then
      etude.fail("%s has no metrics, so '%s' cannot be watched", owner, self.options.monitor)
    end
    errors.unknown(owner, "metric", self.options.monitor, tables.sorted_keys(known))
  end
end

---Finds a misspelt name now, and not after the first epoch.
---@param state etude.State
function Stopper:_check_names(state)
  local label, labels = self.options.dataloader_label, { train = true }
  for _, evaluator in ipairs(state.evaluators) do
    labels[evaluator.label] = true
  end
  if not labels[label] then
    errors.unknown(
      self.class_name .. ": the run",
      "dataloader_label",
      label,
      tables.sorted_keys(labels)
    )
  end

  local model, known = state.model, {}
  for key, metric in pairs(model.get_metrics and model:get_metrics(label == "train") or {}) do
    known[type(key) == "string" and key or metric.name] = true
  end
  self:_require_metric(known)
end

---@param state etude.State
---@param values table<string, any>
function Stopper:_read(state, values)
  self:_require_metric(values)
  local value = values[self.options.monitor]
  if type(value) ~= "number" then
    etude.fail(
      "%s needs a number, but '%s' is %s",
      self.class_name,
      self.options.monitor,
      errors.describe(value)
    )
  end
  self.observed_at = state.timestamp.batch
  self:observe(value, state.timestamp)
  if self:is_done() then
    state:stop_training()
  end
end

---A checkpoint does not hold max_duration, so a fit that was stopping is stopped again.
---@param state etude.State
function Stopper:fit_start(state)
  self:_check_names(state)
  if self.observed_at == state.timestamp.batch and self:is_done() then
    state:stop_training()
  end
end

function Stopper:fit_end()
  self.observed_at = nil
end

---@param state etude.State
function Stopper:batch_end(state)
  if self.options.dataloader_label == "train" and self:watches_batches() then
    self:_read(state, state.train_metrics)
  end
end

---@param state etude.State
function Stopper:epoch_end(state)
  if self.options.dataloader_label == "train" and not self:watches_batches() then
    self:_read(state, state.train_metrics)
  end
end

function Stopper:eval_standalone_start()
  self._is_standalone = true
end

function Stopper:eval_standalone_end()
  self._is_standalone = false
end

-- An evaluation that failed had no end.
Stopper.eval_before_all = Stopper.eval_standalone_end

---@param state etude.State
function Stopper:eval_end(state)
  local label = self.options.dataloader_label
  if state.dataloader_label == label and not self._is_standalone then
    self:_read(state, state.eval_metrics[label])
  end
end

---Defines a class, which needs `observe`, `is_done` and `watches_batches`.
---@param name string
---@param schema etude.Schema Besides monitor, dataloader_label and comp.
---@return any
function stopper.define(name, schema)
  local defined = etude.callback(name, tables.merge(OPTIONS, schema))
  for key, method in pairs(Stopper) do
    defined[key] = method
  end
  return defined
end

return stopper
