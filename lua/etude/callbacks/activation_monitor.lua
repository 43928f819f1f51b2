local etude = require("etude")
local sampler = require("etude.monitoring.sampler")
local tables = require("etude.tables")

local option = etude.option

---Logs statistics of what goes into and comes out of each module. Each is taken along the last
---axis, and averaged over the others and over the microbatches.
---@class etude.callbacks.ActivationMonitor: etude.Sampler
---@field _handles etude.HookHandle[]
---@field _statistics table<string, etude.Metric> By the activation's name.
---@overload fun(options?: { interval?: any, ignore_module_types?: string[] }): etude.callbacks.ActivationMonitor
local ActivationMonitor = sampler.define("ActivationMonitor", {
  interval = option.interval({
    default = "25ba",
    doc = "It looks at the first batch, and the one after each interval.",
  }),
  ignore_module_types = option.list({
    default = {},
    doc = "Class names, or parts of modules' names.",
  }),
})

---@class etude.RowStatistics: etude.Metric
---@overload fun(): etude.RowStatistics
local RowStatistics = etude.metric("RowStatistics")

---@param activation etude.Tensor
---@return etude.Sums
function RowStatistics:measure(activation)
  local x = activation:float()
  local squares = (x - x:mean(-1, { keepdim = true })):square()
  local spread = squares:mean(-1):square()
  local varies = spread:ne(0) -- a constant row, as ReLU often gives, has no kurtosis
  return {
    l2_norm = x:norm(-1):sum(),
    average = x:mean(-1):sum(),
    max = x:max(-1):sum(),
    kurtosis = etude.where(varies, squares:square():mean(-1) / spread, 0):sum(),
    varying_rows = varies:sum(),
    rows = varies:numel(),
  }
end

---@param sums table<string, number>
---@return table<string, number>
function RowStatistics:finish(sums)
  return {
    l2_norm = sums.l2_norm / sums.rows,
    average = sums.average / sums.rows,
    max = sums.max / sums.rows,
    kurtosis = sums.varying_rows > 0 and sums.kurtosis / sums.varying_rows or nil,
  }
end

function ActivationMonitor:setup()
  self._handles, self._statistics = {}, {}
  for _, ignored in ipairs(self.options.ignore_module_types) do
    option.check("ActivationMonitor", "each of ignore_module_types", option.string(), ignored)
  end
end

---@param prefix string
---@param values table Packed arguments or results.
function ActivationMonitor:_observe(prefix, values)
  for position = 1, values.n do
    local value = values[position]
    if
      etude.is_tensor(value)
      and value:is_floating_point()
      and value:dim() > 0
      and value:numel() > 0
    then
      local name = prefix .. position - 1
      self._statistics[name] = self._statistics[name] or RowStatistics()
      self._statistics[name]:update(value, {})
    end
  end
end

---@param name string
---@param module etude.Module
---@return boolean
function ActivationMonitor:_ignores(name, module)
  for _, ignored in ipairs(self.options.ignore_module_types) do
    if module.class_name == ignored or name:find(ignored, 1, true) then
      return true
    end
  end
  return false
end

function ActivationMonitor:_remove_hooks()
  for index = #self._handles, 1, -1 do
    table.remove(self._handles, index).remove()
  end
end

-- An error in forward skips after_forward, so whatever can come next removes the hooks too.
ActivationMonitor.after_forward = ActivationMonitor._remove_hooks
ActivationMonitor.eval_start = ActivationMonitor._remove_hooks
ActivationMonitor.predict_start = ActivationMonitor._remove_hooks
ActivationMonitor.close = ActivationMonitor._remove_hooks

function ActivationMonitor:fit_start()
  self:_remove_hooks()
  self._statistics = {}
end

---@param state etude.State
function ActivationMonitor:before_forward(state)
  if not self.is_armed then
    return
  end
  for name, module in state.model:named_modules() do
    if not self:_ignores(name, module) then
      table.insert(
        self._handles,
        module:register_forward_pre_hook(function(_, ...)
          self:_observe(name .. "_input.", table.pack(...))
        end)
      )
      table.insert(
        self._handles,
        module:register_forward_hook(function(_, _, ...)
          self:_observe(name .. "_output.", table.pack(...))
        end)
      )
    end
  end
end

---@param logger etude.Logger
function ActivationMonitor:report(logger)
  local values = {}
  for _, name in ipairs(tables.sorted_keys(self._statistics)) do
    for statistic, value in pairs(self._statistics[name]:compute()) do
      values[("activations/%s/%s"):format(statistic, name)] = value
    end
  end
  self._statistics = {}
  logger:log_metrics(values)
end

return ActivationMonitor
