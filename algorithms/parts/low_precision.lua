---The method that keeps one class of norm in 16 bits under mixed precision.
local etude = require("etude")
local option, surgery = etude.option, etude.surgery

local EVENTS = { "init", "before_load", "after_load" }

local OPTIONS = {
  apply_at = option.choice({ choices = EVENTS, default = "init", doc = "When it acts." }),
}

local FUNCTIONAL_OPTIONS = {
  precision = option.choice({
    choices = { "fp32", "amp_bf16", "amp_fp16" },
    doc = "With fp32 it only warns.",
  }),
}

local LowPrecision = surgery.mixin("LowPrecision", { stage = "input", keeps_function = true })

---Under autocast a norm widens its input. Outside, it answers in the type that it gets.
---@param inner function
---@param x etude.Tensor
---@return etude.Tensor
function LowPrecision:forward(inner, x)
  local dtype = etude.autocast_dtype()
  if dtype == "float32" then
    return inner(self, x)
  end
  return etude.autocast("float32", inner, self, x:to(dtype))
end

---@param name string The surgery's.
---@param norm_class table
---@return fun(model: etude.Module, options?: { precision?: string }): integer
local function define_surgery(name, norm_class)
  local apply = surgery.define(name, {}, function(model)
    local count = surgery.replace(model, {
      [norm_class] = function(norm)
        return surgery.extend(norm, LowPrecision)
      end,
    })
    return count, "it has no " .. norm_class.class_name
  end)

  return function(model, options)
    if option.resolve(name, FUNCTIONAL_OPTIONS, options).precision == "fp32" then
      etude.warn("%s does nothing in fp32; it needs amp_bf16 or amp_fp16", name)
      return 0
    end
    return apply(model)
  end
end

---@param norm_class table nn.LayerNorm or nn.GroupNorm.
---@return any class
return function(norm_class)
  local name = "low_precision_" .. norm_class.class_name:lower()
  local apply = define_surgery(name, norm_class)
  local Method =
    etude.algorithm("LowPrecision" .. norm_class.class_name, OPTIONS, { phase = "layout" })
  Method.functional = { ["apply_" .. name] = apply }

  for _, event in ipairs(EVENTS) do
    Method[event] = function(self, state)
      if event ~= self.options.apply_at then
        return false
      end
      self._is_waiting = state.precision == "fp32"
      return apply(state.model, { precision = state.precision }) > 0
    end
  end

  ---A fit may choose another precision than the Trainer had.
  ---@param state etude.State
  ---@return boolean acted
  function Method:fit_start(state)
    if not self._is_waiting or state.precision == "fp32" then
      return false
    end
    self._is_waiting = false
    return apply(state.model) > 0
  end

  return Method
end
