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
---@field options table As checked.
---@field sums etude.Sums Since the last reset.
---@field latest etude.Sums Since the last begin_batch.
---@field setup? fun(self: any) Yours to define. It runs once the options are known.
---Yours to define: one microbatch's sums.
---@field measure fun(self: etude.Metric, outputs: any, batch: etude.Batch): etude.Sums
---@field finish fun(self: etude.Metric, sums: table<string, any>): any Yours to define: the value, from the totals.
---@field _names string[] The keys of `sums`, in the order in which they go on the tape.
local Metric = class.new("Metric")
metric.Metric = Metric

local is_tensor, no_grad, scope = etude.is_tensor, etude.no_grad, etude.scope

---@param options? table
function Metric:init(options)
  self.options = etude.option.resolve(self.class_name, self.schema, options)
  if self.setup then
    self:setup()
  end
  self:reset()
end

---Forgets the sums.
function Metric:reset()
  self.sums, self.latest, self._names = {}, {}, {}
end

---Starts `latest` afresh. The updates that follow are the microbatches of one batch.
function Metric:begin_batch()
  self.latest = {}
end

---In a type that a long run can neither overflow nor round away.
---@param sum etude.Tensor|number
---@return etude.Tensor|number
local function widened(sum)
  if type(sum) == "number" or sum:dtype() == "int64" then
    return sum
  end
  return sum:is_floating_point() and sum:double() or sum:long()
end

---@param sum etude.Tensor|number
---@return etude.Tensor|number
local function kept(sum)
  if type(sum) == "number" then
    return sum
  end
  return sum:keep()
end

---@param self etude.Metric
---@param measured any
local function check_sums(self, measured)
  if type(measured) ~= "table" then
    errors.fail(
      "%s:measure must return a table of sums, but gave %s",
      self.class_name,
      errors.describe(measured)
    )
  end
  for name, sum in pairs(measured) do
    if not is_tensor(sum) and type(sum) ~= "number" then
      errors.fail(
        "%s: the sum '%s' must be a tensor or a number, but is %s",
        self.class_name,
        name,
        errors.describe(sum)
      )
    end
    if not self.sums[name] then
      self._names = tables.sorted_keys(tables.merge(self.sums, measured))
    end
  end
end

---Adds a batch or a microbatch. The sums stay on the device.
---@param outputs any
---@param batch etude.Batch|etude.Tensor The batch, or just its target.
function Metric:update(outputs, batch)
  local _ <close> = no_grad()
  local _ <close> = scope()
  self:add_sums(self:measure(outputs, is_tensor(batch) and { target = batch } or batch))
end

---Adds what `measure` has given, here or on another rank.
---@param measured etude.Sums
function Metric:add_sums(measured)
  check_sums(self, measured)
  local sums, latest = self.sums, self.latest
  for _, name in ipairs(self._names) do
    if measured[name] then
      local sum = widened(measured[name])
      sums[name] = kept((sums[name] or 0) + sum)
      latest[name] = kept(latest[name] and latest[name] + sum or sum)
    end
  end
end

---The sums since the last reset. Updates replace them, so this stays as it is.
---@return etude.Sums
function Metric:state_dict()
  return tables.merge(self.sums)
end

---Takes the sums back in.
---@param saved etude.Sums
function Metric:load_state_dict(saved)
  self:reset()
  check_sums(self, saved)
  for _, name in ipairs(self._names) do
    self.sums[name] = kept(0 + widened(saved[name])) -- a copy
  end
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
    if type(sum) == "number" then
      values[name] = sum
    else
      values[name] = sum:totable()
    end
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
  defined.name = class_name:gsub("([%l%d])(%u)", "%1_%2"):lower()
  defined.schema = schema or {}
  return defined
end

return metric
