---Layers that only call an operator.
local etude = require("etude")
local nn, option = etude.nn, etude.option

local AXIS = option.integer({ required = true })

---@param name string
---@param operator fun(x: etude.Tensor, options: table): etude.Tensor
---@param schema? etude.Schema
---@return etude.Module
local function with_options(name, operator, schema)
  local Activation = nn.module(name)
  function Activation:init(options)
    self.options = option.resolve(name, schema or {}, options)
  end
  function Activation:forward(x)
    return operator(x, self.options)
  end
  return Activation
end

---@param name string
---@param operator fun(x: etude.Tensor, axis: integer): etude.Tensor
---@return etude.Module
local function along_axis(name, operator)
  local Activation = nn.module(name)
  function Activation:init(axis)
    self.axis = option.check(name, "axis", AXIS, axis)
  end
  function Activation:forward(x)
    return operator(x, self.axis)
  end
  return Activation
end

return {
  GELU = with_options("GELU", etude.gelu, {
    approximate = option.choice({
      choices = { "none", "tanh" },
      default = "none",
      doc = "The exact function, or its form with tanh.",
    }),
  }),
  LeakyReLU = with_options("LeakyReLU", etude.leaky_relu, {
    negative_slope = option.number({ default = 0.01, doc = "The slope below 0." }),
  }),
  ReLU = with_options("ReLU", etude.relu),
  SiLU = with_options("SiLU", etude.silu),
  Sigmoid = with_options("Sigmoid", etude.sigmoid),
  Tanh = with_options("Tanh", etude.tanh),
  LogSoftmax = along_axis("LogSoftmax", etude.log_softmax),
  Softmax = along_axis("Softmax", etude.softmax),
}
