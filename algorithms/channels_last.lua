local etude = require("etude")

---Stores the model's four-dimensional weights with their channels last.
---
---The engine keeps images that way in any case, and nn.Conv2d makes its weights so. What is left is
---the weights that a model makes itself, which would otherwise be rearranged at every step.
---@class ChannelsLast: etude.Algorithm
---@overload fun(): ChannelsLast
local ChannelsLast = etude.algorithm("ChannelsLast", {}, { phase = "layout" })

---@param model etude.Module
---@return integer count Of its four-dimensional weights.
local function apply_channels_last(model)
  local count = 0
  for _, parameter in ipairs(model:parameters()) do
    if parameter:dim() == 4 then
      parameter:contiguous_("channels_last")
      count = count + 1
    end
  end
  return count
end

ChannelsLast.functional = { apply_channels_last = apply_channels_last }

---@param state etude.State
---@return boolean acted
function ChannelsLast:init(state)
  return apply_channels_last(state.model) > 0
end

return ChannelsLast
