local etude = require("etude")

---Logs the rate that each batch was trained at, for each group of each optimizer.
---@class etude.callbacks.LRMonitor: etude.Listener
---@field _groups table<string, table> By the key that each is logged under.
---@overload fun(): etude.callbacks.LRMonitor
local LRMonitor = etude.callback("LRMonitor")

---@param state etude.State
function LRMonitor:fit_start(state)
  self._groups = {}
  local seen = {}
  for _, optimizer in ipairs(state.optimizers) do
    local kind = optimizer.class_name
    seen[kind] = (seen[kind] or 0) + 1
    local name = seen[kind] == 1 and kind or kind .. "-" .. seen[kind]
    for number, group in ipairs(optimizer.param_groups) do
      self._groups[("lr-%s/group%d"):format(name, number - 1)] = group
    end
  end
end

---@param _ etude.State
---@param logger etude.Logger
function LRMonitor:batch_end(_, logger)
  local rates = {}
  for key, group in pairs(self._groups) do
    rates[key] = group.lr
  end
  logger:log_metrics(rates)
end

return LRMonitor
