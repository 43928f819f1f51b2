---Trains only a pretrained model's new weights for the first epochs, so that their random start
---does not disturb the rest. Batch norms keep their statistics for that long.
local etude = require("etude")

local HeadFirst = etude.algorithm("HeadFirst", {
  epochs = etude.option.integer({ required = true, min = 0 }),
  is_new = etude.option.any({ required = true, doc = "A function of a parameter's name." }),
})

---@param state etude.State
function HeadFirst:epoch_start(state)
  local is_thawed = state.timestamp.epoch >= self.options.epochs
  for name, parameter in state.model:named_parameters() do
    parameter:requires_grad(is_thawed or self.options.is_new(name))
  end
  for _, module in ipairs(state.model:modules()) do
    if etude.nn.is_instance(module, etude.nn.BatchNorm2d) then
      module.training = is_thawed
    end
  end
end

-- A run that resumes in the middle of an epoch has passed its start.
HeadFirst.fit_start = HeadFirst.epoch_start

return HeadFirst
