local errors = require("etude.errors")
local etude = require("etude")
local sampler = require("etude.monitoring.sampler")

local option = etude.option

---Logs images as the model gets them, from training and from each evaluation.
---@class etude.callbacks.ImageVisualizer: etude.Sampler
---@field _train etude.Gallery
---@field _eval etude.Gallery
---@overload fun(options?: table): etude.callbacks.ImageVisualizer
local ImageVisualizer = sampler.define("ImageVisualizer", {
  interval = option.interval({ default = "100ba", doc = "How often, in training." }),
  mode = option.choice({
    choices = { "input", "segmentation" },
    default = "input",
    doc = "With segmentation, true and predicted masks too.",
  }),
  num_images = option.integer({ default = 8, min = 1, doc = "How many of the batch." }),
  channels_last = option.boolean({ default = false, doc = "Whether the input is [N, H, W, C]." }),
  input_key = option.string({ default = "input", doc = "The batch's field of images." }),
  target_key = option.string({ default = "target", doc = "The batch's field of masks." }),
})

---Copies of the first rows of one batch, in a piece for each microbatch.
---@alias etude.Gallery { count: integer, images: etude.Tensor[], truths: etude.Tensor[], predictions: etude.Tensor[] }

---@return etude.Gallery
local function empty_gallery()
  return { count = 0, images = {}, truths = {}, predictions = {} }
end

---@param batch etude.Batch
---@return etude.Tensor images [N, C, H, W]
function ImageVisualizer:_images_of(batch)
  local input = etude.batch_field(batch, self.options.input_key)
  local rank = etude.is_tensor(input) and input:dim()
  if rank == 3 then
    return input:unsqueeze(2)
  elseif rank ~= 4 then
    etude.fail(
      "ImageVisualizer needs a batch of images in '%s', but got %s",
      self.options.input_key,
      errors.describe(input)
    )
  end
  return self.options.channels_last and input:movedim(4, 2) or input
end

---@param given any Labels [N, H, W], or scores [N, C, H, W].
---@param noun string
---@param rows integer
---@return etude.Tensor
local function masks_of(given, noun, rows)
  local rank = etude.is_tensor(given) and given:dim()
  if rank ~= 3 and rank ~= 4 then
    etude.fail(
      "ImageVisualizer needs a class for each pixel in the %s, but got %s",
      noun,
      errors.describe(given)
    )
  end
  local first = given:narrow(1, 1, rows)
  return rank == 4 and first:argmax(2) or first:long():clone()
end

---@param gallery etude.Gallery
---@param state etude.State
function ImageVisualizer:_collect(gallery, state)
  local options = self.options
  if gallery.count == options.num_images then
    return
  end
  local _ <close> = etude.no_grad()
  local images = self:_images_of(state.batch)
  local rows = math.min(#images, options.num_images - gallery.count)
  gallery.count = gallery.count + rows
  table.insert(gallery.images, images:narrow(1, 1, rows):clone())
  if options.mode == "segmentation" then
    table.insert(
      gallery.truths,
      masks_of(etude.batch_field(state.batch, options.target_key), "target", rows)
    )
    table.insert(gallery.predictions, masks_of(state.outputs, "outputs", rows))
  end
end

---Standardized inputs are stretched to fill the range that loggers show.
---@param images etude.Tensor
---@return etude.Tensor
local function displayable(images)
  if images:dtype() == "uint8" then
    return images
  end
  images = images:float()
  local low, high = images:min():item(), images:max():item()
  if low >= 0 and high <= 1 then
    return images
  end
  return ((images - low) / (high > low and high - low or 1)):clamp(0, 1)
end

---@param gallery etude.Gallery
---@param name string
---@param logger etude.Logger
local function show(gallery, name, logger)
  if gallery.count > 0 then
    local masks = gallery.truths[1]
      and { ground_truth = etude.cat(gallery.truths), prediction = etude.cat(gallery.predictions) }
    logger:log_images(displayable(etude.cat(gallery.images)), { name = name, masks = masks })
  end
end

function ImageVisualizer:fit_start()
  self._train = empty_gallery()
end

---@param state etude.State
function ImageVisualizer:after_forward(state)
  if self.is_armed then
    self:_collect(self._train, state)
  end
end

---@param logger etude.Logger
function ImageVisualizer:report(logger)
  show(self._train, "Images/Train", logger)
  self._train = empty_gallery()
end

function ImageVisualizer:eval_start()
  self._eval = empty_gallery()
end

---@param state etude.State
function ImageVisualizer:eval_after_forward(state)
  if state.eval_timestamp.batch == 0 then
    self:_collect(self._eval, state)
  end
end

---@param state etude.State
---@param logger etude.Logger
function ImageVisualizer:eval_end(state, logger)
  local label = state.dataloader_label
  show(self._eval, label == "eval" and "Images/Eval" or "Images/Eval/" .. label, logger)
  self._eval = empty_gallery()
end

return ImageVisualizer
