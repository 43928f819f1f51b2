---The final metric that stands for quality, and which way it is better.
local class = require("etude.class")
local errors = require("etude.errors")
local failure = require("etude.cli.failure")
local tables = require("etude.tables")

---Parts of names. "error" comes first, since an error of accuracy is one.
local DIRECTIONS = {
  { sign = -1, "loss", "error", "entropy", "perplexity" },
  { sign = 1, "accuracy", "f1", "iou", "dice", "recall", "precision", "corr" },
}
local SIGNS = { lower = -1, higher = 1 }

---The default is the first of these that the evaluator has.
local PREFERRED = {
  "accuracy",
  "miou",
  "dice",
  "language_cross_entropy",
  "cross_entropy",
  "mean_squared_error",
  "loss",
}

local NON_FINITE = { inf = math.huge, ["-inf"] = -math.huge }

---@class etude.cli.Metric: etude.Object
---@field name string As LABEL/NAME, once a result has been checked.
---@field sign 1|-1 1 if higher is better.
---@overload fun(name?: string, better?: "lower"|"higher"): etude.cli.Metric
local Metric = class.new("Metric")

---@param name string
---@return 1|-1
local function infer_sign(name)
  local bare = name:match("[^/]*$"):lower()
  for _, direction in ipairs(DIRECTIONS) do
    for _, part in ipairs(direction) do
      if bare:find(part, 1, true) then
        return direction.sign
      end
    end
  end
  failure.usage(("add --better higher or --better lower, to say what is good for %s"):format(name))
  return 1
end

---@param name? string
---@param better? "lower"|"higher"
function Metric:init(name, better)
  self.given, self.sign = name and name:gsub("^metrics/", ""), SIGNS[better]
end

---@param result etude.cli.Result
---@return table<string, number> values By LABEL/NAME.
function Metric.all_of(result)
  local values = {}
  for _, evaluation in ipairs(result.evaluations) do
    for name, value in pairs(evaluation.metrics) do
      values[evaluation.label .. "/" .. name] = type(value) == "number" and value
        or NON_FINITE[value]
        or 0 / 0
    end
  end
  return values
end

---@param result etude.cli.Result
---@return string?
function Metric:choose(result)
  local first = result.evaluations[1]
  if self.given then
    return self.given:find("/") and self.given or first.label .. "/" .. self.given
  end
  for _, name in ipairs(PREFERRED) do
    if first.metrics[name] then
      return first.label .. "/" .. name
    end
  end
  local names = tables.sorted_keys(first.metrics)
  return #names == 1 and first.label .. "/" .. names[1] or nil
end

---The first result settles what the command line has left open.
---@param result etude.cli.Result
---@param owner string The recipe's name.
function Metric:check(result, owner)
  local name, values = self.name or self:choose(result), Metric.all_of(result)
  if name and values[name] then
    self.name, self.sign = name, self.sign or infer_sign(name)
    return
  end
  local known = tables.sorted_keys(values)
  local meant = name and errors.suggest(name, known)
  failure.usage(
    ("%s; %s"):format(
      name and ("%s has no final metric %s"):format(owner, name) or "say which --metric is quality",
      meant and ("did you mean --metric %s?"):format(meant)
        or "it has " .. (known[1] and table.concat(known, ", ") or "none that is a number")
    )
  )
end

---@param result etude.cli.Result
---@return number
function Metric:of(result)
  return Metric.all_of(result)[self.name]
end

return Metric
