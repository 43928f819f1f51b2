---What the methods that change batches share: their fields, their checks and their options.
local etude = require("etude")
local option = etude.option

local batches = {}

batches.INPUT_KEY = option.string({ default = "input", doc = "The batch's field with the inputs." })
batches.TARGET_KEY =
  option.string({ default = "target", doc = "The batch's field with the targets." })

local TENSOR = option.tensor({ required = true })

---@param owner string
---@param name string
---@param value any An argument of a functional form.
function batches.check_tensor(owner, name, value)
  option.check(owner, name, TENSOR, value)
end

---@param owner string
---@param batch etude.Batch
---@param key string
---@return etude.Tensor
function batches.tensor_field(owner, batch, key)
  local value = etude.batch_field(batch, key)
  if not etude.is_tensor(value) then
    etude.fail("%s needs the batch's field '%s' to be a tensor", owner, key)
  end
  return value
end

---@param owner string
---@param images etude.Tensor
---@param allows_single? boolean Whether one image without a batch's axis will do.
function batches.check_images(owner, images, allows_single)
  batches.check_tensor(owner, "the input", images)
  if images:dim() ~= 4 and not (allows_single and images:dim() == 3) then
    local message = "%s needs images of shape [batch, channels, height, width]%s, but got %s"
    etude.fail(message, owner, allows_single and ", or one of them" or "", images:describe())
  end
end

---Whether the target has a value for each pixel of the images.
---@param target any
---@param images etude.Tensor
---@return boolean
function batches.is_mask(target, images)
  return etude.is_tensor(target)
    and target:dim() >= images:dim() - 1
    and target:size(-2) == images:size(-2)
    and target:size(-1) == images:size(-1)
end

---Resizes by nearest neighbour, so that labels stay labels.
---@param x etude.Tensor Images, or masks with or without channels.
---@param size integer[] The height and the width.
---@return etude.Tensor
function batches.resize_nearest(x, size)
  if x:dim() == 3 then
    return etude.interpolate(x:unsqueeze(2), { size = size }):squeeze(2)
  end
  return etude.interpolate(x, { size = size })
end

local COMPUTE_TYPES = { fp32 = "float32", amp_bf16 = "bfloat16", amp_fp16 = "float16" }

---Calls `body` in the precision that the run gives the model.
---@param state etude.State
---@param body function
---@param ... any
---@return any ...
function batches.in_precision(state, body, ...)
  return etude.autocast(COMPUTE_TYPES[state.precision], body, ...)
end

return batches
