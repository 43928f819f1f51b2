local etude = require("etude")
local nn, surgery = etude.nn, etude.surgery

---It needs no forward: nn.LayerNorm is one kernel in any case.
local Fused = surgery.mixin("FusedLayerNorm", { keeps_function = true })

local apply_fused_layernorm = surgery.define("fused_layernorm", {}, function(model)
  local count = surgery.replace(model, {
    [nn.LayerNorm] = function(norm)
      return surgery.extend(norm, Fused)
    end,
  })
  return count, "it has no LayerNorm"
end)

---Marks the layer norms as fused, which the engine has made them already. It is here so that
---recipes that list it port unchanged.
---@class FusedLayerNorm: etude.Algorithm
---@overload fun(): FusedLayerNorm
local FusedLayerNorm = etude.algorithm("FusedLayerNorm", {}, { phase = "layout" })

FusedLayerNorm.functional = { apply_fused_layernorm = apply_fused_layernorm }

---@param state etude.State
---@return boolean acted
function FusedLayerNorm:init(state)
  return apply_fused_layernorm(state.model) > 0
end

return FusedLayerNorm
