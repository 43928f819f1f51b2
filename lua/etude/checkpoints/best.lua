---The metric by which a saver picks its best checkpoint.
local class = require("etude.class")
local errors = require("etude.errors")
local lower_is_better = require("etude.measuring.lower_is_better")
local native = require("etude.native")
local tables = require("etude.tables")

---@class etude.BestMetric: etude.Object
---@field name string
---@overload fun(metric: string|function, mode?: "min"|"max"): etude.BestMetric
local BestMetric = class.new("BestMetric")

---@param metric string|fun(state: etude.State): number?
---@param mode? "min"|"max"
function BestMetric:init(metric, mode)
  if type(metric) == "function" then
    self.name, self.compute, self.mode = "function", metric, mode or "max"
    return
  end
  local bare = metric:gsub("^metrics/", "")
  self.label, self.key = bare:match("^(.*)/(.*)$")
  self.label, self.key = self.label or "eval", self.key or bare
  self.name = self.label .. "/" .. self.key
  self.mode = mode or lower_is_better(self.key) and "min" or "max"
end

---@param state etude.State
function BestMetric:check(state)
  local labels = {}
  for index, evaluator in ipairs(state.evaluators) do
    labels[index] = evaluator.label
    if evaluator.label == self.label then
      return
    end
  end
  if self.label then
    errors.unknown(
      ("for the best metric '%s', the run"):format(self.name),
      "evaluator",
      self.label,
      labels
    )
  end
end

---@param value any
---@return number?
function BestMetric:_as_score(value)
  if native.functions.is_tensor(value) then
    value = value:item()
  elseif value ~= nil and type(value) ~= "number" then
    errors.fail("the best metric must be a number, but is %s", errors.describe(value))
  end
  return value == value and value or nil
end

---Call it at eval_end.
---@param state etude.State
function BestMetric:note_evaluation(state)
  if self.label and state.dataloader_label == self.label then
    local values = state.eval_metrics[self.label]
    if values[self.key] == nil then
      local owner = ("the evaluator '%s'"):format(self.label)
      errors.unknown(owner, "metric", self.key, tables.sorted_keys(values))
    end
    self.noted, self.noted_at = self:_as_score(values[self.key]), state.timestamp.batch
  end
end

---The score of the present weights, if they have one.
---@param state etude.State
---@return number?
function BestMetric:score(state)
  if self.compute then
    return self:_as_score(self.compute(state))
  end
  return self.noted_at == state.timestamp.batch and self.noted or nil
end

---@param score? number
---@param other? number
---@return boolean
function BestMetric:beats(score, other)
  if not score or not other then
    return score ~= nil
  end
  return self.mode == "max" and score > other or self.mode == "min" and score < other
end

return BestMetric
