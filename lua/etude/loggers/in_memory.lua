local etude = require("etude")

---Keeps all that is logged, for a recipe or a test to read.
---@class etude.loggers.InMemory: etude.Listener
---@field data table<string, { timestamp: etude.Timestamp, value: any }[]>
---@field most_recent_values table<string, any>
---@field most_recent_timestamps table<string, etude.Timestamp>
---@field hyperparameters table<string, any>
---@overload fun(): etude.loggers.InMemory
local InMemory = etude.callback("InMemory")

function InMemory:setup()
  self.data, self.hyperparameters = {}, {}
  self.most_recent_values, self.most_recent_timestamps = {}, {}
end

---@param state etude.State
function InMemory:init(state)
  self.state = state
end

---@param metrics table<string, any>
function InMemory:log_metrics(metrics)
  local timestamp = self.state.timestamp
  for name, value in pairs(metrics) do
    self.data[name] = self.data[name] or {}
    table.insert(self.data[name], { timestamp = timestamp, value = value })
    self.most_recent_values[name], self.most_recent_timestamps[name] = value, timestamp
  end
end

---@param hyperparameters table<string, any>
function InMemory:log_hyperparameters(hyperparameters)
  for name, value in pairs(hyperparameters) do
    self.hyperparameters[name] = value
  end
end

---Lists of equal length: the values under their own name, and each field of the timestamps.
---@param name string
---@return table<string, any[]>
function InMemory:get_timeseries(name)
  if not self.data[name] then
    local known = require("etude.tables").sorted_keys(self.data)
    require("etude.errors").unknown("InMemory", "metric", name, known)
  end
  local series = { [name] = {} }
  for index, entry in ipairs(self.data[name]) do
    for field, count in pairs(entry.timestamp) do
      series[field] = series[field] or {}
      series[field][index] = count
    end
    series[name][index] = entry.value
  end
  return series
end

return InMemory
