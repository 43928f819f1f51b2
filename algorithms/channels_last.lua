local etude = require("etude")

---Stores the model's four-dimensional weights with their channels last.
---
---The engine keeps images that way in any case, and nn.Conv2d makes its weights so. What is left is
---the weights that a model makes itself, which would otherwise be rearranged at every step.
---@class ChannelsLast: etude.Algorithm
---@overload fun(): ChannelsLast
local ChannelsLast = etude.algorithm("ChannelsLast", {}, { phase = "layout" })

---@param state etude.State
function ChannelsLast:init(state)
  for _, parameter in ipairs(state.model:parameters()) do
    if parameter:dim() == 4 then
      parameter:contiguous_("channels_last")
    end
  end
end

return ChannelsLast
