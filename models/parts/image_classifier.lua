---The loss and the metrics of the models that give an image a class.
local etude = require("etude")
local image_model = require("etude.models.parts.image_model")
local metrics, option = etude.metrics, etude.option

---@class etude.models.ImageClassifier: etude.models.ImageModel
local ImageClassifier = etude.model("ImageClassifier", image_model.ImageModel)

local LOSSES = { cross_entropy = etude.cross_entropy }

---Summed over the classes and averaged over the rows, of which those with a negative label are
---left out.
---@param logits etude.Tensor
---@param target etude.Tensor
---@param options { weight?: etude.Tensor }
---@return etude.Tensor
function LOSSES.binary_cross_entropy(logits, target, options)
  local dense = etude.dense_target(target, logits:size(2))
  local losses = etude.binary_cross_entropy_with_logits(logits, dense, {
    reduction = "none",
    weight = options.weight,
  })
  if target:is_floating_point() then
    return losses:sum(2):mean()
  end
  local rows = dense:sum()
  local loss = (losses:sum(2) * dense:sum(2)):sum() / rows:clamp(1, nil)
  loss.count = rows
  return loss
end

---Adds the options of every classifier to a family's own.
---@param schema etude.Schema
---@return etude.Schema
local function with_options(schema)
  schema.channels = option.integer({ default = 3, min = 1, doc = "Those of the images." })
  schema.loss = option.choice({
    choices = { "cross_entropy", "binary_cross_entropy" },
    default = "cross_entropy",
    doc = "The binary one is summed over the classes.",
  })
  schema.class_weights = option.list_of(option.number({ min = 0 }), {
    doc = "Each class's weight in the loss.",
  })
  return schema
end

---@param family string
---@param options table
function ImageClassifier:init(family, options)
  local weights = options.class_weights
  if weights and #weights ~= options.num_classes then
    local message = "%s: class_weights has %d items, but there are %d classes"
    etude.fail(message, family, #weights, options.num_classes)
  end
  self.family, self.options = family, options
  self.train_metrics = { metrics.Accuracy() }
  self.val_metrics = { metrics.Accuracy(), metrics.CrossEntropy() }
end

---@param logits etude.Tensor
---@param batch etude.Batch Its target is labels, or dense.
---@return etude.Tensor
function ImageClassifier:loss(logits, batch)
  local weights = self.options.class_weights
  local dtype = logits:dtype() == "float64" and "float64" or "float32"
  return LOSSES[self.options.loss](logits, etude.batch_field(batch, "target"), {
    weight = weights and etude.tensor(weights, dtype),
  })
end

---@param is_train boolean
---@return etude.Metrics
function ImageClassifier:get_metrics(is_train)
  return is_train and self.train_metrics or self.val_metrics
end

return { ImageClassifier = ImageClassifier, with_options = with_options }
