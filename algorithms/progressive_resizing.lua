local batches = require("etude.algorithms.parts.batches")
local etude = require("etude")
local option = etude.option

---Keeps sums and products that are whole on paper, such as 49 * (4 / 49), from falling short.
local SLACK = 1e-9

local SCALE_FACTOR = option.number({ required = true, above = 0 })
local RESIZING = {
  mode = option.choice({
    default = "resize",
    choices = { "resize", "crop" },
    doc = "Shrink by nearest neighbour, or take one random window for the batch.",
  }),
  resize_targets = option.boolean({ default = false, doc = "Do the same to the masks." }),
}

---@param default number
---@param doc string
---@return etude.Option
local function fraction(default, doc)
  return option.number({ default = default, min = 0, max = 1, doc = doc })
end

---@param side integer
---@param factor number
---@return integer
local function scaled(side, factor)
  return math.max(math.floor(side * factor + SLACK), 1)
end

---@param x etude.Tensor
---@param factor number
---@return etude.Tensor
local function shrink(x, factor)
  return batches.resize_nearest(x, { scaled(x:size(-2), factor), scaled(x:size(-1), factor) })
end

---Draws a window of the images. A mask of another resolution gets the same part of the scene.
---@param images etude.Tensor
---@param factor number
---@return fun(x: etude.Tensor): etude.Tensor
local function draw_crop(images, factor)
  local offsets = {}
  for axis = -2, -1 do
    offsets[axis] = etude.random.integer(0, images:size(axis) - scaled(images:size(axis), factor))
  end
  return function(x)
    for axis = -2, -1 do
      local side = x:size(axis)
      local count = scaled(side, factor)
      local offset = math.min(offsets[axis] * side // images:size(axis), side - count)
      x = x:narrow(axis, offset + 1, count)
    end
    return x
  end
end

---@param owner string
---@param images etude.Tensor
---@param target any
---@param factor number
---@param options { mode: string, resize_targets: boolean }
---@return etude.Tensor images
---@return any target
local function resize(owner, images, target, factor, options)
  local rank = etude.is_tensor(target) and target:dim()
  if options.resize_targets and rank ~= 3 and rank ~= 4 then
    etude.fail(
      "%s: resize_targets needs masks, with a height and a width, but got %s",
      owner,
      rank and target:describe() or "no tensor"
    )
  end
  if factor >= 1 then
    return images, target
  end
  local apply = options.mode == "crop" and draw_crop(images, factor) or shrink
  return apply(images, factor), options.resize_targets and apply(target, factor) or target
end

---Trains on small images first, and lets them grow to full size (after fast.ai).
---@class ProgressiveResizing: etude.Algorithm
---@overload fun(options?: table): ProgressiveResizing
local ProgressiveResizing = etude.algorithm("ProgressiveResizing", {
  mode = RESIZING.mode,
  resize_targets = RESIZING.resize_targets,
  initial_scale = fraction(0.5, "The first size, as a share of each side."),
  delay_fraction = fraction(0.5, "The share of training before the images start to grow."),
  finetune_fraction = fraction(0.2, "The share of training, at its end, that has the full size."),
  size_increment = option.integer({
    default = 4,
    min = 1,
    doc = "A reduced width is a multiple of this.",
  }),
  input_key = batches.INPUT_KEY,
  target_key = batches.TARGET_KEY,
}, { phase = "resize" })

function ProgressiveResizing:setup()
  local sum = self.options.delay_fraction + self.options.finetune_fraction
  if sum > 1 + SLACK then
    local message =
      "ProgressiveResizing: delay_fraction + finetune_fraction must be at most 1, but is %g"
    etude.fail(message, sum)
  end
end

---@param elapsed number The fraction of training.
---@return number scale Before the width is rounded.
function ProgressiveResizing:scale_at(elapsed)
  local options = self.options
  local first, last = options.delay_fraction, 1 - options.finetune_fraction
  if elapsed >= last - SLACK then
    return 1.0
  end
  local grown = elapsed > first and (elapsed - first) / (last - first) or 0
  return options.initial_scale + (1 - options.initial_scale) * grown
end

---The nearest multiple of the increment, and of two the even one.
---@param width number
---@param increment integer
---@return integer
local function round_width(width, increment)
  local steps = math.floor(width / increment + 0.5)
  if steps - width / increment == 0.5 then
    steps = steps - steps % 2
  end
  return math.max(steps, 1) * increment
end

---@param state etude.State
---@param logger etude.Logger
---@return boolean acted
function ProgressiveResizing:after_dataloader(state, logger)
  local batch, options, owner = state.batch, self.options, self.class_name
  local images = batches.tensor_field(owner, batch, options.input_key)
  batches.check_images(owner, images)
  local scale, width = self:scale_at(state:elapsed_duration()), images:size(4)
  local factor = scale < 1 and round_width(width * scale, options.size_increment) / width or 1
  images, batch[options.target_key] =
    resize(owner, images, batch[options.target_key], factor, options)
  batch[options.input_key] = images
  logger:log_metrics({
    ["progressive_resizing/height"] = images:size(3),
    ["progressive_resizing/width"] = images:size(4),
    ["progressive_resizing/scale_factor"] = scale,
  })
  return factor < 1
end

ProgressiveResizing.functional = {}

---@param images etude.Tensor
---@param target? etude.Tensor
---@param scale_factor number
---@param options? { mode?: string, resize_targets?: boolean }
---@return etude.Tensor images
---@return etude.Tensor? target
function ProgressiveResizing.functional.resize_batch(images, target, scale_factor, options)
  batches.check_images("resize_batch", images)
  scale_factor = option.check("resize_batch", "the scale factor", SCALE_FACTOR, scale_factor)
  local checked = option.resolve("resize_batch", RESIZING, options)
  return resize("resize_batch", images, target, scale_factor, checked)
end

return ProgressiveResizing
