---The norms whose statistics come from each sample alone, and so are the same in evaluation.
local etude = require("etude")
local sizes = require("etude.nn.sizes")
local nn, option = etude.nn, etude.option

local EPS = option.number({ default = 1e-5, min = 0, doc = "Added to the variance." })
local AFFINE = option.boolean({ default = true, doc = "Whether it has anything to learn." })

local LAYER_OPTIONS = {
  eps = EPS,
  elementwise_affine = AFFINE,
  bias = option.boolean({ default = true, doc = "Whether to learn a bias beside the gain." }),
}

local RMS_OPTIONS = {
  eps = option.number({ min = 0, doc = "Added to the mean square; 2^-23, or 2^-52 in float64." }),
  elementwise_affine = AFFINE,
}

local GROUP_OPTIONS = { eps = EPS, affine = AFFINE }

---@param layer any
---@param count integer
---@param with_bias boolean
local function add_parameters(layer, count, with_bias)
  local _ <close> = etude.scope()
  layer.weight = nn.Parameter(etude.ones({ count }))
  layer.bias = with_bias and nn.Parameter(etude.zeros({ count })) or nil
end

---Without a weight, the operator cannot tell which size the layer was made for.
---@param x any
---@param axis integer
---@param size integer
---@param noun string
local function check_size(x, axis, size, noun)
  if etude.is_tensor(x) and x:dim() >= math.abs(axis) and x:size(axis) ~= size then
    etude.fail("it takes %d %s, but its input is %s", size, noun, x:describe())
  end
end

---@class etude.nn.LayerNorm: etude.Module
---@field weight? etude.Tensor
---@field bias? etude.Tensor
---@overload fun(x: etude.Tensor): etude.Tensor
local LayerNorm = nn.module("LayerNorm")

---@param width integer
---@param options? { eps?: number, elementwise_affine?: boolean, bias?: boolean }
function LayerNorm:init(width, options)
  self.width = option.check(self.class_name, "width", sizes.COUNT, width)
  options = option.resolve(self.class_name, LAYER_OPTIONS, options)
  self.eps = options.eps
  if options.elementwise_affine then
    add_parameters(self, self.width, options.bias)
  end
end

---@param x etude.Tensor Shape (..., width).
---@return etude.Tensor
function LayerNorm:forward(x)
  if not self.weight then
    check_size(x, -1, self.width, "features on the last axis")
  end
  return etude.layer_norm(x, { weight = self.weight, bias = self.bias, eps = self.eps })
end

---@return string
function LayerNorm:_summary()
  return tostring(self.width)
end

---@class etude.nn.RMSNorm: etude.Module
---@field weight? etude.Tensor
---@overload fun(x: etude.Tensor): etude.Tensor
local RMSNorm = nn.module("RMSNorm")
RMSNorm._summary = LayerNorm._summary

---@param width integer
---@param options? { eps?: number, elementwise_affine?: boolean }
function RMSNorm:init(width, options)
  self.width = option.check(self.class_name, "width", sizes.COUNT, width)
  options = option.resolve(self.class_name, RMS_OPTIONS, options)
  self.eps = options.eps
  if options.elementwise_affine then
    add_parameters(self, self.width, false)
  end
end

---@param x etude.Tensor Shape (..., width).
---@return etude.Tensor
function RMSNorm:forward(x)
  if not self.weight then
    check_size(x, -1, self.width, "features on the last axis")
  end
  return etude.rms_norm(x, { weight = self.weight, eps = self.eps })
end

---@class etude.nn.GroupNorm: etude.Module
---@field weight? etude.Tensor
---@field bias? etude.Tensor
---@overload fun(x: etude.Tensor): etude.Tensor
local GroupNorm = nn.module("GroupNorm")

---@param num_groups integer
---@param num_channels integer
---@param options? { eps?: number, affine?: boolean }
function GroupNorm:init(num_groups, num_channels, options)
  local name = self.class_name
  self.num_groups = option.check(name, "num_groups", sizes.COUNT, num_groups)
  self.num_channels = option.check(name, "num_channels", sizes.COUNT, num_channels)
  options = option.resolve(name, GROUP_OPTIONS, options)
  if self.num_channels % self.num_groups ~= 0 then
    etude.fail("%s: %d channels cannot be split into %d groups", name, num_channels, num_groups)
  end
  self.eps = options.eps
  if options.affine then
    add_parameters(self, self.num_channels, true)
  end
end

---@param x etude.Tensor Shape (batch, channels, ...).
---@return etude.Tensor
function GroupNorm:forward(x)
  if not self.weight then
    check_size(x, 2, self.num_channels, "channels")
  end
  local options = { weight = self.weight, bias = self.bias, eps = self.eps }
  return etude.group_norm(x, self.num_groups, options)
end

---@return string
function GroupNorm:_summary()
  return ("%d, %d"):format(self.num_groups, self.num_channels)
end

return { GroupNorm = GroupNorm, LayerNorm = LayerNorm, RMSNorm = RMSNorm }
