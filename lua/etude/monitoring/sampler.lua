---Callbacks that look inside some batches: the run's first, and the one after each interval.
local etude = require("etude")

---@class etude.Sampler: etude.Listener
---@field is_armed boolean Whether the batch under way, or else the next, is to be looked at.
---@field report fun(self: any, logger: etude.Logger) Logs what was seen.
local Sampler = {}

---@param state etude.State
---@param logger etude.Logger
function Sampler:batch_end(state, logger)
  if self.is_armed then
    self:report(logger)
  end
  self.is_armed = self.options.interval:is_due(state)
end

---@param state etude.State
function Sampler:epoch_end(state)
  self.is_armed = self.options.interval:is_due(state) or self.is_armed
end

local sampler = {}

---Defines a class, which needs `report`.
---@param name string
---@param schema etude.Schema With an `interval`.
---@return any
function sampler.define(name, schema)
  local defined = etude.callback(name, schema)
  defined.is_armed = true
  defined.batch_end = Sampler.batch_end
  defined.epoch_end, defined.iteration_end = Sampler.epoch_end, Sampler.epoch_end
  return defined
end

return sampler
