local eigenvectors = require("etude.nn.eigenvectors")
local errors = require("etude.errors")
local etude = require("etude")
local sizes = require("etude.nn.sizes")
local nn, option = etude.nn, etude.option

local OPTIONS = {
  eps = option.number({ default = 5e-4, above = 0, doc = "Added to each eigenvalue." }),
}

-- The eigenvectors take time in the cube of this.
local MAX_PATCH_VALUES = 192

---A first convolution with frozen filters that whiten the images' patches, as in the CIFAR-10
---speed records of tysam-code and Keller Jordan. Each filter has its negative too, so that a ReLU
---after it loses nothing.
---@class etude.nn.WhiteningConv2d: etude.Module
---@field out_channels integer
---@overload fun(x: etude.Tensor): etude.Tensor
local WhiteningConv2d = nn.module("WhiteningConv2d")

---@param in_channels integer
---@param kernel_size etude.Pair
---@param options? { eps?: number }
function WhiteningConv2d:init(in_channels, kernel_size, options)
  local name = self.class_name
  self.in_channels = option.check(name, "in_channels", sizes.COUNT, in_channels)
  self.kernel_size = option.check(name, "kernel_size", sizes.WINDOW, kernel_size)
  self.eps = option.resolve(name, OPTIONS, options).eps
  local values = self.in_channels * self.kernel_size[1] * self.kernel_size[2]
  if values > MAX_PATCH_VALUES then
    etude.fail("%s: a patch may have %d values, but has %d", name, MAX_PATCH_VALUES, values)
  end
  self.out_channels = 2 * values

  local _ <close> = etude.scope()
  local picks = self:_picking_filters()
  self.weight = nn.Buffer(etude.cat({ picks, -picks })):contiguous_("channels_last")
  self.bias = nn.Parameter(etude.zeros({ self.out_channels }))
end

---@return etude.Tensor filters Each gives one value of a patch.
function WhiteningConv2d:_picking_filters()
  local values = self.out_channels // 2
  local identity = etude.arange(values):one_hot(values, "float32")
  return identity:reshape({ values, self.in_channels, table.unpack(self.kernel_size) })
end

---@param images any
function WhiteningConv2d:_check_images(images)
  local suits = etude.is_tensor(images) and images:is_floating_point() and images:dim() == 4
  if not (suits and #images > 0 and images:size(2) == self.in_channels) then
    local message = "WhiteningConv2d is fitted to floats of shape [images, %d, height, width], "
      .. "but got %s"
    etude.fail(message, self.in_channels, errors.describe(images))
  elseif not images:isfinite():all():item() then
    etude.fail("WhiteningConv2d cannot be fitted to images with NaN or infinite values")
  end
end

---Sums within an image are in float32, and those across images in float64.
---@param images etude.Tensor
---@return etude.Tensor mean
---@return etude.Tensor covariance
function WhiteningConv2d:_patch_statistics(images)
  local patches = etude.conv2d(images:float(), self:_picking_filters()):flatten(3)
  local mean = patches:mean(3):double():mean(1)
  local centred = patches - mean:float():unsqueeze(2)
  local products = centred:matmul(centred:transpose(2, 3))
  return mean, products:double():mean(1) / patches:size(3)
end

---Sets the filters, and a bias that centres their outputs.
---@param images etude.Tensor Some hundreds, normalised as the model will get them.
---@return etude.nn.WhiteningConv2d self
function WhiteningConv2d:fit(images)
  local _ <close> = etude.scope()
  local _ <close> = etude.no_grad()
  local _ <close> = etude.autocast("float32")
  self:_check_images(images)
  local mean, covariance = self:_patch_statistics(images)

  local rows = {}
  for index, eigen in ipairs(eigenvectors(covariance:totable())) do
    -- Rounding can leave a value below zero where the patches do not vary.
    local deviation = math.sqrt(math.max(eigen.value, 0) + self.eps)
    rows[index] = etude.tensor(eigen.vector, "float64") / deviation
  end
  local half = etude.stack(rows)
  local filters = etude.cat({ half, -half })
  self.weight:copy_(filters:reshape(self.weight:shape()))
  self.bias:copy_(-(filters * mean):sum(2))
  return self
end

---@param x etude.Tensor Shape (batch, channels, height, width).
---@return etude.Tensor
function WhiteningConv2d:forward(x)
  return etude.conv2d(x, self.weight, self.bias)
end

---@return string
function WhiteningConv2d:_summary()
  return ("%d -> %d, %s"):format(self.in_channels, self.out_channels, sizes.spell(self.kernel_size))
end

return { WhiteningConv2d = WhiteningConv2d }
