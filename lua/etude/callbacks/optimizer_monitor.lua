local etude = require("etude")

local option = etude.option

---Logs the lengths of gradients, and of parameters, their updates and their first moments.
---@class etude.callbacks.OptimizerMonitor: etude.Listener
---@field _watched? { name: string, parameter: etude.Tensor, gradient_norm: etude.Tensor, before?: etude.Tensor }[]
---@overload fun(options?: table): etude.callbacks.OptimizerMonitor
local OptimizerMonitor = etude.callback("OptimizerMonitor", {
  log_optimizer_metrics = option.boolean({ default = true, doc = "Log more than the gradients." }),
  batch_log_interval = option.integer({ default = 10, min = 1, doc = "Batches between readings." }),
})

---@param x etude.Tensor
---@return etude.Tensor
local function norm_of(x)
  return (x:dtype() == "float64" and x or x:float()):norm()
end

---@param optimizers etude.Optimizer[]
---@param parameter etude.Tensor
---@return etude.Tensor?
local function first_moment(optimizers, parameter)
  for _, optimizer in ipairs(optimizers) do
    local is_bound, state = pcall(optimizer.state, optimizer, parameter)
    if is_bound then
      return state.exp_avg or state.momentum_buffer
    end
  end
end

---@param state etude.State
function OptimizerMonitor:after_train_batch(state)
  self._watched = nil
  if (state.timestamp.batch + 1) % self.options.batch_log_interval ~= 0 then
    return
  end
  local _ <close> = etude.no_grad()
  self._watched = {}
  for name, parameter in state.model:named_parameters() do
    if parameter.grad then
      table.insert(self._watched, {
        name = name,
        parameter = parameter,
        gradient_norm = etude.scope(norm_of, parameter.grad),
        before = self.options.log_optimizer_metrics and parameter:clone() or nil,
      })
    end
  end
end

---@param state etude.State
---@param logger etude.Logger
function OptimizerMonitor:batch_end(state, logger)
  if not self._watched then
    return
  end
  local _ <close> = etude.no_grad()
  local _ <close> = etude.scope()
  local norms, squares = {}, etude.zeros({}, "float64")
  for _, watched in ipairs(self._watched) do
    local name, parameter = watched.name, watched.parameter
    norms["l2_norm/grad/" .. name] = watched.gradient_norm
    squares = squares + watched.gradient_norm:double():square()
    if watched.before then
      local before <close> = watched.before
      local moment = first_moment(state.optimizers, parameter)
      norms["l2_norm/param/" .. name] = norm_of(parameter)
      norms["l2_norm/update/" .. name] = norm_of(parameter - before)
      norms["l2_norm/moment/" .. name] = moment and norm_of(moment)
    end
  end
  norms["l2_norm/grad/global"] = squares:sqrt()
  self._watched = nil
  logger:log_metrics(norms)
end

return OptimizerMonitor
