local etude = require("etude")
local tables = require("etude.tables")

---Keeps all that is logged, for a recipe or a test to read.
---@class etude.loggers.InMemory: etude.Listener
---@field data table<string, { timestamp: etude.Timestamp, value: any }[]> Each value, by name.
---@field most_recent_values table<string, any> The last value of each name.
---@field most_recent_timestamps table<string, etude.Timestamp> When each name was last logged.
---@field hyperparameters table<string, any> By name.
---By name.
---@field images table<string, { step: integer, images: etude.Tensor, channels_last?: boolean, masks?: table }[]>
---@field texts table<string, { step: integer, text: string }[]> By name.
---@field tables table<string, { step: integer, columns: string[], rows: any[][] }[]> By name.
---@overload fun(): etude.loggers.InMemory
local InMemory = etude.callback("InMemory")
InMemory.rank_zero_only = false -- since every rank runs the recipe that reads it

function InMemory:setup()
  self.data, self.hyperparameters = {}, {}
  self.most_recent_values, self.most_recent_timestamps = {}, {}
  self.images, self.texts, self.tables = {}, {}, {}
end

---@param state etude.State
function InMemory:init(state)
  self._state = state
end

---@param metrics table<string, any>
function InMemory:log_metrics(metrics)
  local timestamp = tables.merge(self._state.timestamp) -- plain data, so that it is saved with the run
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

---@param lists table<string, table[]>
---@param name string
---@param entry table
function InMemory:_add(lists, name, entry)
  entry.step = entry.step or self._state.timestamp.batch
  lists[name] = lists[name] or {}
  table.insert(lists[name], entry)
end

---@param x etude.Tensor
---@return etude.Tensor
local function copy(x)
  return x:detach():clone():keep()
end

---@param images etude.Tensor
---@param options? etude.ImageOptions
function InMemory:log_images(images, options)
  options = options or {}
  local entry =
    { step = options.step, images = copy(images), channels_last = options.channels_last }
  for _, name in ipairs(tables.sorted_keys(options.masks or {})) do
    entry.masks = entry.masks or {}
    entry.masks[name] = copy(options.masks[name])
  end
  self:_add(self.images, options.name or "Images", entry)
end

---@param name string
---@param text string
---@param step? integer
function InMemory:log_text(name, text, step)
  self:_add(self.texts, name, { step = step, text = text })
end

---@param given etude.LoggedTable
function InMemory:log_table(given)
  local entry = { step = given.step, columns = tables.merge(given.columns), rows = {} }
  for index, row in ipairs(given.rows) do
    entry.rows[index] = tables.merge(row)
  end
  self:_add(self.tables, given.name or "Table", entry)
end

---Lists of equal length: the values under their own name, and each field of the timestamps.
---@param name string
---@return table<string, any[]>
function InMemory:get_timeseries(name)
  if not self.data[name] then
    local known = tables.sorted_keys(self.data)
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
