---@meta
---The functions of `etude` behind the norms, embeddings and upsampling layers.

---@class etude.NormOptions
---@field weight? etude.Tensor
---@field bias? etude.Tensor
---@field eps? number 1e-5 by default.

---@class etude.InterpolateOptions
---@field size? etude.Pair
---@field scale_factor? number|number[] In place of `size`, which is then rounded down.
---@field mode? "nearest"|"bilinear"

---@class etude.ConvTransposeOptions
---@field stride? etude.Pair
---@field padding? etude.Pair
---@field output_padding? etude.Pair Less than the stride.
---@field dilation? etude.Pair
---@field groups? integer

---@class etude.Functions
---@field layer_norm fun(x: etude.Tensor, options?: etude.NormOptions): etude.Tensor Over the last axis.
---@field rms_norm fun(x: etude.Tensor, options?: { weight?: etude.Tensor, eps?: number }): etude.Tensor
---@field group_norm fun(x: etude.Tensor, groups: integer, options?: etude.NormOptions): etude.Tensor
---@field embedding fun(ids: etude.Tensor, weight: etude.Tensor): etude.Tensor Ids count from 0.
---@field interpolate fun(x: etude.Tensor, options: etude.InterpolateOptions): etude.Tensor
local functions = {}

---@param x etude.Tensor Shape (batch, channels, height, width).
---@param weight etude.Tensor Shape (channels, outputs / groups, height, width).
---@param bias? etude.Tensor
---@param options? etude.ConvTransposeOptions
---@return etude.Tensor
---@overload fun(x: etude.Tensor, weight: etude.Tensor, options: table): etude.Tensor
function functions.conv_transpose2d(x, weight, bias, options) end
