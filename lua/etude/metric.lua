---Metrics travel as sums and counts, so that their values do not depend on how data is batched.
local class = require("etude.class")
local errors = require("etude.errors")
local etude = require("etude")
local tables = require("etude.tables")

local metric = {}

---@alias etude.Sums table<string, etude.Tensor|number>
---@alias etude.Metrics etude.Metric[]|table<string, etude.Metric>

---@class etude.Metric: etude.Object
---@field name string Under which it is logged, unless it is given in a table by name.
---@field schema etude.Schema
---@field options table
---@field sums etude.Sums
---@field measure fun(self: etude.Metric, outputs: any, batch: etude.Batch): etude.Sums
---@field finish fun(self: etude.Metric, sums: table<string, any>): any
local Metric = class.new("Metric")
metric.Metric = Metric

---@param options? table
function Metric:init(options)
  self.options = etude.option.resolve(self.class_name, self.schema, options)
  self:reset()
end

function Metric:reset()
  self.sums = {}
end

---Returns the new totals and the batch's own sums. Totals are float64, and stay on the device.
---@param self etude.Metric
---@param outputs any
---@param batch etude.Batch
---@return etude.Sums totals
---@return etude.Sums latest
local function add_batch(self, outputs, batch)
  local latest = self:measure(outputs, batch)
  if type(latest) ~= "table" then
    errors.fail("%s:measure must return a table of sums, but gave %s", self.class_name, errors.describe(latest))
  end
  local totals = {}
  for _, name in ipairs(tables.sorted_keys(latest)) do
    local sum = latest[name]
    totals[name] = (self.sums[name] or 0) + (type(sum) == "number" and sum or sum:double())
  end
  return totals, latest
end

---Adds a batch.
---@param outputs any
---@param batch etude.Batch|etude.Tensor The batch, or just its target.
function Metric:update(outputs, batch)
  local _ <close> = etude.no_grad()
  if etude.is_tensor(batch) then
    batch = { target = batch }
  end
  local totals, latest = etude.scope(add_batch, self, outputs, batch)
  for name, total in pairs(totals) do
    self.sums[name] = type(total) == "number" and total or total:keep()
  end
  self.latest = latest
end

---The value over all that was added since the last reset; nil if that is nothing.
---@param sums? etude.Sums Others to use instead, such as `metric.latest` for the last batch alone.
---@return any
function Metric:compute(sums)
  sums = sums or self.sums
  if next(sums) == nil then
    return nil
  end
  local values = {}
  for name, sum in pairs(sums) do
    values[name] = type(sum) == "number" and sum or sum:totable()
  end
  return self:finish(values)
end

---Another of the same kind and options, with nothing added.
---@return etude.Metric
function Metric:clone()
  local copy = setmetatable(tables.merge(self), getmetatable(self))
  copy:reset()
  return copy
end

---Defines a class of metric, which needs `measure(outputs, batch)` and `finish(sums)`.
---@param class_name string In CamelCase. The metric is logged in lower case, as in cross_entropy.
---@param schema? etude.Schema
---@return any
function metric.define(class_name, schema)
  etude.option.check_definition("metric", class_name, schema)
  local defined = class.new(class_name, Metric)
  defined.name = class_name:gsub("(%l)(%u)", "%1_%2"):lower()
  defined.schema = schema or {}
  return defined
end

return metric
