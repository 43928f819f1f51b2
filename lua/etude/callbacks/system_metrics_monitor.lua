local etude = require("etude")
local proc = require("etude.monitoring.proc")

---Logs the load on the whole machine: processors, memory and network.
---@class etude.callbacks.SystemMetricsMonitor: etude.Listener
---@field _ticks { busy: integer, total: integer } At the last reading.
---@overload fun(options?: { interval?: any }): etude.callbacks.SystemMetricsMonitor
local SystemMetricsMonitor = etude.callback("SystemMetricsMonitor", {
  interval = etude.option.interval({
    default = "1sec",
    doc = "How often. Linux counts processor time in steps of 10 ms.",
  }),
})

local MEMORY_FIELDS = {
  total = "MemTotal",
  available = "MemAvailable",
  free = "MemFree",
  active = "Active",
  inactive = "Inactive",
  buffers = "Buffers",
  cached = "Cached",
  shared = "Shmem",
  slab = "Slab",
}

---@return table<string, number>
local function memory_figures()
  local text, figures = proc.read("meminfo"), {}
  for name, field in pairs(MEMORY_FIELDS) do
    figures["cpu_memory_" .. name] = proc.size(text, field)
  end
  local total, available = figures.cpu_memory_total, figures.cpu_memory_available
  if total and available then
    figures.cpu_memory_used = total - available
    figures.cpu_memory_percent = 100 * (total - available) / total
  end
  return figures
end

---@param logger etude.Logger
function SystemMetricsMonitor:_log(logger)
  local values = memory_figures()
  for name, total in pairs(proc.network_totals(proc.read("net/dev"))) do
    values["network_" .. name] = total
  end
  local before, ticks = self._ticks, proc.processor_ticks(proc.read("stat"))
  if ticks.total > before.total then
    values.cpu_percentage =
      math.min(100, 100 * (ticks.busy - before.busy) / (ticks.total - before.total))
    self._ticks = ticks
  end
  logger:log_metrics(values)
end

function SystemMetricsMonitor:fit_start()
  self._ticks = proc.processor_ticks(proc.read("stat"))
end

---@param state etude.State
---@param logger etude.Logger
function SystemMetricsMonitor:batch_end(state, logger)
  if self.options.interval:is_due(state) or state.timestamp.batch == 1 then
    self:_log(logger)
  end
end

---@param state etude.State
---@param logger etude.Logger
function SystemMetricsMonitor:epoch_end(state, logger)
  if self.options.interval:is_due(state) then
    self:_log(logger)
  end
end

SystemMetricsMonitor.iteration_end = SystemMetricsMonitor.epoch_end

return SystemMetricsMonitor
