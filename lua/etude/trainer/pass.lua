---A loader as the Trainer reads it: for training, for one evaluator, or for prediction.
local class = require("etude.class")
local errors = require("etude.errors")
local loaders = require("etude.trainer.loaders")
local tables = require("etude.tables")

---@class etude.PassSettings
---@field label string
---@field loader? etude.Batches
---@field subset? integer The most batches to read; -1 for all.
---@field metric_patterns? string[]
---@field microbatch_size? integer|"auto"
---@field microbatch_count? integer
---@field interval? etude.Interval

---@class etude.Pass: etude.Object, etude.PassSettings
---@field length? integer
---@field metrics table<string, etude.Metric> Its own copies of the model's.
---@field metric_names string[]
---@field saved_order? string That of the run which was loaded.
---@field measured_model? etude.Model Whose metrics they are.
---@field before_batch? table<string, etude.Sums> The metrics' sums, while a batch may yet fail.
---@field is_shared? boolean Several ranks divide each batch.
---@field is_divided? boolean The loader does that itself.
---@field fitted? etude.Fitted What "auto" has found.
---@overload fun(settings: etude.PassSettings): etude.Pass
local Pass = class.new("Pass")

---@param settings etude.PassSettings
function Pass:init(settings)
  for name, value in pairs(settings) do
    self[name] = value
  end
  self.metrics, self.metric_names = {}, {}
  self:measure_length()
end

function Pass:measure_length()
  self.limit = self.subset ~= -1 and self.subset or nil
  local length = self.loader and loaders.length_of(self.loader)
  self.length = length and self.limit and math.min(length, self.limit) or length or self.limit
end

---What decides which samples a batch number stands for, as far as the loader shows it.
---@return string
function Pass:describe_order()
  local loader = self.loader or {} --[[@as table]]
  local size = loader.batch_size and " of " .. tostring(loader.batch_size) or ""
  return ("%s batches%s%s"):format(
    self.length or "uncounted",
    size,
    loader.shuffle and ", shuffled" or ""
  )
end

---@param named table<string, etude.Metric>
---@return table<string, etude.Metric>
function Pass:_choose(named)
  local chosen = {}
  for _, pattern in ipairs(self.metric_patterns) do
    local found = false
    for name, metric in pairs(named) do
      if
        name:lower():find(pattern) or name:gsub("_", ""):lower():find(pattern:lower(), 1, true)
      then
        chosen[name], found = metric, true
      end
    end
    if not found then
      errors.unknown("the model", "metric that matches", pattern, tables.sorted_keys(named))
    end
  end
  return chosen
end

---@param given etude.Metrics
function Pass:use_metrics(given)
  local Metric = require("etude.metric").Metric
  local named = {}
  for key, metric in pairs(given) do
    if not class.is_instance(metric, Metric) then
      errors.fail(
        "a metric must be one such as etude.metrics.Accuracy(), but is %s",
        errors.describe(metric)
      )
    end
    local name = type(key) == "string" and key or metric.name
    if named[name] then
      errors.fail("two metrics are named '%s'; give them in a table by name", name)
    end
    named[name] = metric:clone()
  end
  self.metrics = self.metric_patterns and self:_choose(named) or named
  self.metric_names = tables.sorted_keys(self.metrics)
end

---@param epoch integer
---@param first_batch integer
---@param reader? etude.Batches What to read in place of the loader, with the same length.
function Pass:open(epoch, first_batch, reader)
  self:measure_length()
  if first_batch == 0 then
    for _, metric in pairs(self.metrics) do
      metric:reset()
    end
  end
  self.position = first_batch
  if not self.length or first_batch < self.length then
    reader = assert(reader or self.loader)
    self.is_divided = self.is_shared and reader.divides_batches or nil
    self.iterate, self.invariant, self.control, self.closer =
      reader:batches({ epoch = epoch, first_batch = first_batch, divided = self.is_divided })
    if type(self.iterate) ~= "function" and not (getmetatable(self.iterate) or {}).__call then
      errors.fail(
        "the '%s' loader's batches must return an iterator, but gave %s",
        self.label,
        errors.describe(self.iterate)
      )
    end
  end
end

---@return etude.Batch?
function Pass:next_batch()
  if not self.iterate or self.position == self.limit or self.position == self.length then
    return nil
  end
  self.position = self.position + 1
  self.control = self.iterate(self.invariant, self.control)
  if self.control == nil then
    self.iterate = nil -- other ranks may go on
  end
  return self.control
end

---A batch that has failed leaves the metrics as it found them, like the weights and the clock.
function Pass:close()
  local _ <close> = self.closer
  self.iterate, self.invariant, self.control, self.closer = nil, nil, nil, nil
  local before = self.before_batch
  self.before_batch = nil
  for _, name in ipairs(before and self.metric_names or {}) do
    self.metrics[name]:load_state_dict(assert(before)[name])
  end
end

---@param provisional boolean The batch counts only once `keep_batch` is called.
function Pass:begin_batch(provisional)
  local before = provisional and {} or nil
  for name, metric in pairs(self.metrics) do
    metric:begin_batch()
    if before then
      before[name] = metric:state_dict()
    end
  end
  self.before_batch = before
end

---Puts other sums in the place of those that this batch has added.
---@param latest table<string, etude.Sums> By metric.
function Pass:replace_batch(latest)
  for _, name in ipairs(self.metric_names) do
    local metric = self.metrics[name]
    metric.sums, metric.latest = tables.merge(assert(self.before_batch)[name]), {}
    metric:add_sums(latest[name])
  end
end

function Pass:keep_batch()
  self.before_batch = nil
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

---Where the size is not "auto".
---@param rows integer Of the batch.
---@return integer
function Pass:fixed_microbatch_size(rows)
  return self.microbatch_size or -(-rows // (self.microbatch_count or 1)) --[[@as integer]]
end

return Pass
