local etude = require("etude")
local native = require("etude.native")
local nn, option = etude.nn, etude.option

local PROBABILITY = option.number({ default = 0.5, min = 0, max = 1 })

---In training, zeroes each element with probability p and scales the rest by 1 / (1 - p).
---@class etude.nn.Dropout: etude.Module
---@overload fun(x: etude.Tensor): etude.Tensor
local Dropout = nn.module("Dropout")

---@param p? number
function Dropout:init(p)
  self.p = option.check("Dropout", "p", PROBABILITY, p)
  -- A stream of its own, so that its masks do not depend on which other layers have run.
  self.stream = native.random_key()
end

---@param x etude.Tensor
---@return etude.Tensor
function Dropout:forward(x)
  return etude.dropout(x, self.p, { training = self.training, stream = self.stream })
end

---@return string
function Dropout:_summary()
  return tostring(self.p)
end

return { Dropout = Dropout }
