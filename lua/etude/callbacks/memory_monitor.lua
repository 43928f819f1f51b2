local errors = require("etude.errors")
local etude = require("etude")
local proc = require("etude.monitoring.proc")
local tables = require("etude.tables")

local option = etude.option

---Logs the memory that tensors take, and that the process does, in gigabytes.
---@class etude.callbacks.MemoryMonitor: etude.Listener
---@field peaks table<string, integer> In bytes, by kind.
---@overload fun(options?: { memory_keys?: table<string, string>, interval?: any }): etude.callbacks.MemoryMonitor
local MemoryMonitor = etude.callback("MemoryMonitor", {
  memory_keys = option.table({ doc = "Only these figures, each with the name to log it under." }),
  interval = option.interval({ default = "1ba", doc = "How often." }),
})

local KINDS = { "allocated", "reserved", "resident" }
local GIGABYTE = 1e9

function MemoryMonitor:setup()
  self.peaks = { allocated = 0, reserved = 0, resident = 0 }
  local known = {}
  for _, kind in ipairs(KINDS) do
    known["current_" .. kind .. "_mem"], known["peak_" .. kind .. "_mem"] = true, true
  end
  for key, name in pairs(self.options.memory_keys or {}) do
    if not known[key] then
      errors.unknown("MemoryMonitor", "figure", key, tables.sorted_keys(known))
    end
    option.check("MemoryMonitor", "the name for " .. key, option.string(), name)
  end
end

---@return table<string, integer> bytes
function MemoryMonitor:_measure()
  local stats, status = etude.stats(), proc.read("self/status")
  local allocated = stats.arena_bytes + stats.pool_bytes
  local current = {
    allocated = allocated,
    reserved = allocated + stats.spare_bytes,
    resident = proc.size(status, "VmRSS"),
  }
  local peaks, figures = self.peaks, {}
  peaks.resident = math.max(peaks.resident, proc.size(status, "VmHWM") or 0)
  for kind, bytes in pairs(current) do
    peaks[kind] = math.max(peaks[kind], bytes)
    figures["current_" .. kind .. "_mem"], figures["peak_" .. kind .. "_mem"] = bytes, peaks[kind]
  end
  return figures
end

---@param state etude.State
---@param logger etude.Logger
function MemoryMonitor:batch_end(state, logger)
  if not self.options.interval:is_due(state) then
    return
  end
  local names, values = self.options.memory_keys, {}
  for key, bytes in pairs(self:_measure()) do
    if not names or names[key] then
      values["memory/" .. (names and names[key] or key)] = bytes / GIGABYTE
    end
  end
  logger:log_metrics(values)
end

MemoryMonitor.epoch_end = MemoryMonitor.batch_end
MemoryMonitor.iteration_end = MemoryMonitor.batch_end

return MemoryMonitor
