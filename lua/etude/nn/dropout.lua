---Layers that in training zero parts of their input with probability p, and scale the rest by
---1 / (1 - p).
local etude = require("etude")
local native = require("etude.native")
local nn, option = etude.nn, etude.option

local PATH_OPTIONS = {
  scale_by_keep = option.boolean({ default = true, doc = "Whether to scale the kept samples." }),
}

---@class etude.nn.Drop: etude.Module
---@field _probability etude.Option
local Drop = nn.module("Drop")
Drop._probability = option.number({ default = 0.5, min = 0, max = 1 })

---@param p? number
function Drop:init(p)
  self.p = option.check(self.class_name, "p", self._probability, p)
  -- A stream of its own, so that its masks do not depend on which other layers have run.
  self.stream = native.random_key()
end

---@return string
function Drop:_summary()
  return tostring(self.p)
end

---Drops elements.
---@class etude.nn.Dropout: etude.nn.Drop
---@overload fun(x: etude.Tensor): etude.Tensor
local Dropout = nn.module("Dropout", Drop)

---@param x etude.Tensor
---@return etude.Tensor
function Dropout:forward(x)
  return etude.dropout(x, self.p, { training = self.training, stream = self.stream })
end

---Drops channels.
---@class etude.nn.Dropout2d: etude.nn.Drop
---@overload fun(x: etude.Tensor): etude.Tensor
local Dropout2d = nn.module("Dropout2d", Drop)

---@param x etude.Tensor Shape (batch, channels, height, width).
---@return etude.Tensor
function Dropout2d:forward(x)
  return etude.dropout2d(x, self.p, { training = self.training, stream = self.stream })
end

---Drops samples, for the branch of a residual block. As in timm, p is 0 by default.
---@class etude.nn.DropPath: etude.nn.Drop
---@overload fun(x: etude.Tensor): etude.Tensor
local DropPath = nn.module("DropPath", Drop)
DropPath._probability = option.number({ default = 0, min = 0, max = 1 })

---@param p? number
---@param options? { scale_by_keep?: boolean }
function DropPath:init(p, options)
  Drop.init(self, p)
  self.scale_by_keep = option.resolve(self.class_name, PATH_OPTIONS, options).scale_by_keep
end

---@param x etude.Tensor
---@return etude.Tensor
function DropPath:forward(x)
  return etude.drop_path(x, self.p, {
    training = self.training,
    stream = self.stream,
    scale_by_keep = self.scale_by_keep,
  })
end

return { DropPath = DropPath, Dropout = Dropout, Dropout2d = Dropout2d }
