---One reading of a loader: an epoch of training, or an evaluation.
local class = require("etude.class")
local errors = require("etude.errors")
local loaders = require("etude.trainer.loaders")
local tables = require("etude.tables")

---@class etude.Pass: etude.Object
---@field label string
---@field loader etude.Batches
---@field length? integer
---@field metrics table<string, etude.Metric> Its own copies of the model's.
---@field metric_names string[]
---@overload fun(label: string, loader: etude.Batches): etude.Pass
local Pass = class.new("Pass")

---@param label string
---@param loader etude.Batches
function Pass:init(label, loader)
  self.label, self.loader = label, loader
  self.length = loaders.length_of(loader)
  self.metrics, self.metric_names = {}, {}
end

---@param given etude.Metrics
function Pass:use_metrics(given)
  local Metric = require("etude.metric").Metric
  self.metrics = {}
  for key, metric in pairs(given) do
    if not class.is_instance(metric, Metric) then
      errors.fail("a metric must be one such as etude.metrics.Accuracy(), but is %s", errors.describe(metric))
    end
    local name = type(key) == "string" and key or metric.name
    if self.metrics[name] then
      errors.fail("two metrics are named '%s'; give them in a table by name", name)
    end
    self.metrics[name] = metric:clone()
  end
  self.metric_names = tables.sorted_keys(self.metrics)
end

---@param epoch integer
---@param first_batch integer
function Pass:open(epoch, first_batch)
  self.length = loaders.length_of(self.loader)
  if first_batch == 0 then
    for _, metric in pairs(self.metrics) do
      metric:reset()
    end
  end
  self.iterate, self.invariant, self.control, self.closer =
    self.loader:batches({ epoch = epoch, first_batch = first_batch })
end

---@return etude.Batch?
function Pass:next_batch()
  self.control = self.iterate(self.invariant, self.control)
  return self.control
end

function Pass:close()
  local _ <close> = self.closer
  self.iterate, self.invariant, self.control, self.closer = nil, nil, nil, nil
end

---@param outputs any
---@param batch etude.Batch
function Pass:measure(outputs, batch)
  for _, name in ipairs(self.metric_names) do
    self.metrics[name]:update(outputs, batch)
  end
end

---@param prefix? string Put before each name.
---@param latest? boolean For the last batch alone.
---@return table<string, any>
function Pass:values(prefix, latest)
  local values = {}
  for _, name in ipairs(self.metric_names) do
    local metric = self.metrics[name]
    values[(prefix or "") .. name] = metric:compute(latest and metric.latest or nil)
  end
  return values
end

return Pass
