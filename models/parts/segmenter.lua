---The loss of the models that give each pixel a class.
local etude = require("etude")
local image_model = require("etude.models.parts.image_model")
local option = etude.option

---@class etude.models.Segmenter: etude.models.ImageModel
---@field dice_has_background boolean Whether class 0 counts in the Dice loss.
local Segmenter = etude.model("Segmenter", image_model.ImageModel)

---Adds the options of the loss to a family's own.
---@param schema etude.Schema
---@param dice_weight number The family's default.
---@return etude.Schema
local function with_options(schema, dice_weight)
  schema.cross_entropy_weight = option.number({ default = 1, min = 0, doc = "In the loss." })
  schema.dice_weight =
    option.number({ default = dice_weight, min = 0, doc = "That of the batch's Dice loss." })
  schema.ignore_index = option.integer({ default = -1, doc = "A label that does not count." })
  return schema
end

---@param family string
---@param options table
function Segmenter:init(family, options)
  if options.cross_entropy_weight == 0 and options.dice_weight == 0 then
    etude.fail("%s: cross_entropy_weight and dice_weight are both 0, which leaves no loss", family)
  end
  self.family, self.options = family, options
end

---@param logits etude.Tensor Shape (batch, classes, height, width).
---@param batch etude.Batch Its target is a mask of labels, or dense.
---@return etude.Tensor
function Segmenter:loss(logits, batch)
  local target, options = etude.batch_field(batch, "target"), self.options
  local loss
  if options.cross_entropy_weight > 0 then
    loss = etude.cross_entropy(logits, target, { ignore_index = options.ignore_index })
      * options.cross_entropy_weight
  end
  if options.dice_weight > 0 then
    local dice = etude.dice_loss(logits, target, {
      ignore_index = options.ignore_index,
      include_background = self.dice_has_background,
    }) * options.dice_weight
    loss = loss and loss + dice or dice
  end
  return loss
end

return { Segmenter = Segmenter, with_options = with_options }
