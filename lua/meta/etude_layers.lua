---@meta
---The functions of `etude` behind the norms, embeddings and upsampling layers.

---@class etude.RmsNormOptions
---@field weight? etude.Tensor A gain for each feature.
---@field eps? number Added to the mean square; by default 2^-23, or 2^-52 in float64.

---@class etude.NormOptions
---@field weight? etude.Tensor A gain for each feature or channel.
---@field bias? etude.Tensor A shift for each feature or channel.
---@field eps? number Added to the variance; 1e-5 by default.

---@class etude.InterpolateOptions
---@field size? etude.Pair The result's.
---@field scale_factor? number|number[] In place of `size`, which is then rounded down.
---@field mode? "nearest"|"bilinear" The first by default.

---@class etude.ConvTransposeOptions: etude.ConvOptions
---@field output_padding? etude.Pair Added at the bottom and right; less than the stride.

---@class etude.Functions
---@field layer_norm fun(x: etude.Tensor, options?: etude.NormOptions): etude.Tensor Normalises over the last axis.
---Divides by the root mean square of the last axis.
---@field rms_norm fun(x: etude.Tensor, options?: etude.RmsNormOptions): etude.Tensor
---Normalises each sample's groups of channels.
---@field group_norm fun(x: etude.Tensor, groups: integer, options?: etude.NormOptions): etude.Tensor
---@field embedding fun(ids: etude.Tensor, weight: etude.Tensor): etude.Tensor The weight's row for each id, from 0.
---Resizes images, with corners not aligned.
---@field interpolate fun(x: etude.Tensor, options: etude.InterpolateOptions): etude.Tensor
local functions = {}

---The transpose of `conv2d`, which a stride enlarges.
---@param x etude.Tensor Shape (batch, channels, height, width).
---@param weight etude.Tensor Shape (channels, outputs / groups, height, width).
---@param bias? etude.Tensor
---@param options? etude.ConvTransposeOptions
---@return etude.Tensor
---@overload fun(x: etude.Tensor, weight: etude.Tensor, options: table): etude.Tensor
function functions.conv_transpose2d(x, weight, bias, options) end
