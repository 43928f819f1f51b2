---The `logger` that listeners get. It passes values on to all of the run's loggers.
local class = require("etude.class")
local errors = require("etude.errors")
local native = require("etude.native")
local tables = require("etude.tables")

---@class etude.Logger: etude.Object
---@field has_metric_readers boolean Whether computing values to log is worth anything.
---@overload fun(destinations: table[], loop: etude.Loop): etude.Logger
local Logger = class.new("Logger")

---@param destinations table[]
---@param loop etude.Loop
function Logger:init(destinations, loop)
  self.destinations, self.loop = destinations, loop
  self.has_metric_readers = false
  for _, destination in ipairs(destinations) do
    self.has_metric_readers = self.has_metric_readers or destination.log_metrics ~= nil
  end
end

---@param method string
---@param values table<string, any>
---@param ... any
function Logger:_send(method, values, ...)
  if type(values) ~= "table" then
    errors.fail("%s needs a table of values by name, but got %s", method, errors.describe(values))
  end
  local plain
  for _, destination in ipairs(self.destinations) do
    if destination[method] then
      plain = plain or self._read(values)
      destination[method](destination, plain, ...)
    end
  end
end

---@param values table<string, any>
---@return table<string, any>
function Logger._read(values)
  local plain = {}
  for _, name in ipairs(tables.sorted_keys(values)) do
    local value = values[name]
    if native.functions.is_tensor(value) then
      value = value:numel() == 1 and value:item() or value:totable()
    end
    plain[name] = value
  end
  return plain
end

---@param metrics table<string, any> Tensors are read, if anyone listens.
---@param step? integer The count of batches by default.
function Logger:log_metrics(metrics, step)
  self:_send("log_metrics", metrics, step or self.loop:timestamp("timestamp").batch)
end

---@param hyperparameters table<string, any>
function Logger:log_hyperparameters(hyperparameters)
  self:_send("log_hyperparameters", hyperparameters)
end

return Logger
