---What the image models share: their options, their record of themselves, and their input.
local etude = require("etude")
local option = etude.option

---@class etude.models.ImageModel: etude.Model
---@field family string
---@field options table
---@field example_size integer The side of the image that `example` gives.
local ImageModel = etude.model("ImageModel")

---The images of a batch, checked here so that the message speaks of the model and not of a layer.
---@param batch etude.Batch
---@return etude.Tensor
function ImageModel:images_of(batch)
  local images, channels = etude.batch_field(batch, "input"), self.options.channels
  if not etude.is_tensor(images) or images:dim() ~= 4 or images:size(2) ~= channels then
    etude.fail(
      "%s with channels = %d takes images as [batch, %d, height, width], but the input is %s",
      self.family,
      channels,
      channels,
      etude.is_tensor(images) and images:describe() or "a " .. type(images)
    )
  end
  return images
end

---A batch of one made-up sample, without a target.
---@return etude.Batch
function ImageModel:example()
  local side = self.example_size
  return { input = etude.full({ 1, self.options.channels, side, side }, 0.5) }
end

---An option that is one of a few integers.
---@param choices integer[]
---@param spec? etude.OptionSpec
---@return etude.Option
local function integer_in(choices, spec)
  return option.custom("one of " .. table.concat(choices, ", "), function(value)
    for _, choice in ipairs(choices) do
      if value == choice then
        return choice
      end
    end
  end, spec)
end

return { ImageModel = ImageModel, integer_in = integer_in }
