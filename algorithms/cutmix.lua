local batches = require("etude.algorithms.parts.batches")
local boxes = require("etude.algorithms.parts.boxes")
local etude = require("etude")
local mixing = require("etude.algorithms.parts.mixing")
local option = etude.option

local ALPHA =
  mixing.alpha_option(1, "The area kept is drawn from Beta(alpha, alpha); 0 mixes nothing.")
local FUNCTIONAL_OPTIONS = {
  alpha = ALPHA,
  bbox = option.list({ doc = "The box, as { top, left, bottom, right }, from 1." }),
  indices = mixing.INDICES,
  length = option.number({ min = 0, max = 1, doc = "The box's side, as a share of the image's." }),
  uniform_sampling = boxes.UNIFORM_SAMPLING,
}

---@class CutMix.Mix: etude.Mix, etude.Box

---@param images etude.Tensor
---@param options { alpha: number, length?: number, uniform_sampling: boolean }
---@return etude.PixelSpan rows
---@return etude.PixelSpan columns
local function draw_box(images, options)
  local alpha, length, uniform = options.alpha, options.length, options.uniform_sampling
  length = length or alpha > 0 and math.sqrt(1 - etude.random.beta(alpha, alpha)) or 0
  local height, width = images:size(3), images:size(4)
  local rows = boxes.draw_span(height, height * length, uniform)
  return rows, boxes.draw_span(width, width * length, uniform)
end

---@param images etude.Tensor
---@param bbox any[] The top, left, bottom and right, from 1 and all included.
---@return etude.PixelSpan rows
---@return etude.PixelSpan columns
local function read_box(images, bbox)
  local function edge(place, name, min, max)
    local within = option.integer({ required = true, min = min, max = max })
    return option.check("cutmix_batch", name .. " of bbox", within, bbox[place])
  end
  local height, width = images:size(3), images:size(4)
  local top, left = edge(1, "the top", 1, height + 1) - 1, edge(2, "the left", 1, width + 1) - 1
  local rows = { first = top, stop = edge(3, "the bottom", top, height) }
  return rows, { first = left, stop = edge(4, "the right", left, width) }
end

---@param images etude.Tensor
---@param options table
---@return CutMix.Mix
local function new_mix(images, options)
  local rows, columns
  if options.bbox then
    rows, columns = read_box(images, options.bbox)
  else
    rows, columns = draw_box(images, options)
  end
  local area = (rows.stop - rows.first) * (columns.stop - columns.first)
  return {
    partners = options.indices or etude.randperm(#images),
    rows = rows,
    columns = columns,
    kept = 1 - area / (images:size(3) * images:size(4)),
  }
end

---@param x etude.Tensor With the height and the width last.
---@param mix any A CutMix.Mix.
---@return etude.Tensor
local function paste(x, mix)
  return etude.where(boxes.mask(x, mix), x[mix.partners], x)
end

---Pastes a box from another image of the batch, and mixes the targets by area (Yun et al., 2019).
---@class CutMix: etude.Mixer
---@overload fun(options?: table): CutMix
local CutMix = mixing.define("CutMix", { alpha = ALPHA, uniform_sampling = boxes.UNIFORM_SAMPLING })

---@param images etude.Tensor
---@param target etude.Tensor
---@return etude.Tensor
---@return etude.Mix
function CutMix:mix_input(images, target)
  batches.check_images("CutMix", images)
  local mix = new_mix(images, self.options)
  if batches.is_mask(target, images) then
    if self.options.interpolate_loss then
      etude.fail("CutMix pastes the box into masks too, so there are no losses to interpolate")
    end
    mix.mix_mask = paste
  end
  return etude.scope(paste, images, mix), mix
end

CutMix.functional = {}

---@param images etude.Tensor
---@param target etude.Tensor
---@param options? table
---@return etude.Tensor mixed
---@return etude.Tensor partners_target
---@return number kept The weight of the own target.
---@return integer[] bbox
function CutMix.functional.cutmix_batch(images, target, options)
  options = option.resolve("cutmix_batch", FUNCTIONAL_OPTIONS, options)
  batches.check_images("cutmix_batch", images)
  mixing.check_rows("cutmix_batch", images, target, options.indices)
  if options.bbox and options.length then
    etude.fail("cutmix_batch takes length or bbox, but not both")
  end
  local mix = new_mix(images, options)
  local bbox = { mix.rows.first + 1, mix.columns.first + 1, mix.rows.stop, mix.columns.stop }
  return etude.scope(paste, images, mix), target[mix.partners], mix.kept, bbox
end

return CutMix
