-- Small methods for the specs, which change one convolution in each of the ways that mixins can.
local etude = require("etude")
local nn, option, surgery = etude.nn, etude.option, etude.surgery

local methods = {}

local function on_convolutions(name, schema, mixin)
  return surgery.define(name, schema, function(model, options)
    return surgery.replace(model, {
      [nn.Conv2d] = function(conv)
        return surgery.extend(conv, mixin, options)
      end,
    })
  end)
end

local Blurred = surgery.mixin("Blurred", { stage = "input" })
function Blurred:forward(inner, x)
  return etude.blur2d(inner(surgery.with(self, { stride = 1 }), x), { stride = self.stride })
end
methods.blur = on_convolutions("spec_blur", {}, Blurred)

local Standardized = surgery.mixin("Standardized", { stage = "weight" })
function Standardized:forward(inner, x)
  return inner(surgery.with(self, { weight = etude.standardize_weight(self.weight) }), x)
end
methods.standardize = on_convolutions("spec_standardize", {}, Standardized)

local Gated = surgery.mixin("Gated")
function Gated:init(options)
  self.gate = nn.Parameter(etude.randn({ self.out_channels, 1, 1 }) * options.spread)
end
function Gated:forward(inner, x)
  return inner(self, x) * self.gate:sigmoid()
end
methods.gate = on_convolutions("spec_gate", { spread = option.number({ default = 1 }) }, Gated)

-- Wraps each Linear, which no mixin protects from being done twice.
methods.wrap = surgery.define("spec_wrap", {}, function(model)
  return surgery.replace(model, {
    [nn.Linear] = function(linear)
      return nn.Sequential({ linear, nn.Linear(linear.out_features, linear.out_features) })
    end,
  })
end)

function methods.names(model)
  return table.concat(require("etude.tables").sorted_keys(model:state_dict()), " ")
end

return methods
