local batches = require("etude.algorithms.parts.batches")
local boxes = require("etude.algorithms.parts.boxes")
local etude = require("etude")
local option = etude.option

local HOLES = {
  num_holes = option.integer({ default = 1, min = 0, max = 1000, doc = "Holes in each image." }),
  length = option.number({
    default = 0.5,
    min = 0,
    max = 1,
    doc = "A hole's side, as a share of the images' shorter one.",
  }),
  uniform_sampling = boxes.UNIFORM_SAMPLING,
}

---@alias CutOut.Options { num_holes: integer, length: number, uniform_sampling: boolean }

---@param images etude.Tensor
---@param options CutOut.Options
---@return etude.Tensor
local function cut_holes(images, options)
  local height, width, uniform = images:size(-2), images:size(-1), options.uniform_sampling
  local extent = options.length * math.min(height, width)
  local holes
  for _ = 1, options.num_holes do
    local rows = boxes.draw_span(height, extent, uniform)
    local columns = boxes.draw_span(width, extent, uniform)
    local hole = boxes.mask(images, { rows = rows, columns = columns })
    holes = holes and holes | hole or hole
  end
  return holes and images:masked_fill(holes, 0) or images
end

---Zeroes squares of the images (DeVries and Taylor, 2017).
---@class CutOut: etude.Algorithm
---@overload fun(options?: table): CutOut
local CutOut = etude.algorithm("CutOut", {
  num_holes = HOLES.num_holes,
  length = HOLES.length,
  uniform_sampling = HOLES.uniform_sampling,
  input_key = batches.INPUT_KEY,
})

---@param state etude.State
---@return boolean acted
function CutOut:after_dataloader(state)
  local key = self.options.input_key
  local images = batches.tensor_field("CutOut", state.batch, key)
  batches.check_images("CutOut", images)
  state.batch[key] = etude.scope(cut_holes, images, self.options)
  return self.options.num_holes > 0
end

CutOut.functional = {}

---@param images etude.Tensor A batch, or one image.
---@param options? table
---@return etude.Tensor
function CutOut.functional.cutout_batch(images, options)
  batches.check_images("cutout_batch", images, true)
  return etude.scope(cut_holes, images, option.resolve("cutout_batch", HOLES, options))
end

return CutOut
