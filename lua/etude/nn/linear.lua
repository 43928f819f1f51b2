local etude = require("etude")
local sizes = require("etude.nn.sizes")
local nn, option = etude.nn, etude.option

local OPTIONS =
  { bias = option.boolean({ default = true, doc = "Whether to add a learned bias." }) }

---Multiplies the last axis by a weight of shape (outputs, inputs).
---@class etude.nn.Linear: etude.Module
---@overload fun(x: etude.Tensor): etude.Tensor
local Linear = nn.module("Linear")

---@param in_features integer
---@param out_features integer
---@param options? { bias?: boolean }
function Linear:init(in_features, out_features, options)
  self.in_features = option.check("Linear", "in_features", sizes.COUNT, in_features)
  self.out_features = option.check("Linear", "out_features", sizes.COUNT, out_features)
  options = option.resolve("Linear", OPTIONS, options)
  self.weight = nn.uniform_parameter({ self.out_features, self.in_features }, self.in_features)
  self.bias = options.bias and nn.uniform_parameter({ self.out_features }, self.in_features) or nil
end

---@param x etude.Tensor
---@return etude.Tensor
function Linear:forward(x)
  return etude.linear(x, self.weight, self.bias)
end

---@return string
function Linear:_summary()
  return ("%d -> %d"):format(self.in_features, self.out_features)
end

return { Linear = Linear }
