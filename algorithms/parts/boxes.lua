---The random boxes of CutMix and CutOut.
local etude = require("etude")

local boxes = {}

boxes.UNIFORM_SAMPLING = etude.option.boolean({
  default = false,
  doc = "Let a box's centre fall outside, so that every pixel is cut equally often.",
})

---Pixels from `first` up to but not including `stop`, counted from 0.
---@alias etude.PixelSpan { first: integer, stop: integer }

---@class etude.Box
---@field rows etude.PixelSpan
---@field columns etude.PixelSpan

---@param side integer
---@param extent number The span's length before it is clipped, which is rounded down to even.
---@param uniform boolean Lets the centre fall outside, so that edges are cut as often as the middle.
---@return etude.PixelSpan
function boxes.draw_span(side, extent, uniform)
  local half = math.floor(extent) // 2
  local margin = uniform and half or 0
  local centre = etude.random.integer(-margin, side + margin - 1)
  return {
    first = math.min(math.max(centre - half, 0), side),
    stop = math.max(math.min(centre + half, side), 0),
  }
end

---@param side integer
---@param span etude.PixelSpan
---@return etude.Tensor
local function within(side, span)
  local positions = etude.arange(side)
  return positions:ge(span.first) & positions:lt(span.stop)
end

---A box is a mask and not a slice, so that its moving changes no shape, and so no plan.
---@param x etude.Tensor With the height and the width last.
---@param box etude.Box
---@return etude.Tensor inside bool[height, width]
function boxes.mask(x, box)
  return within(x:size(-2), box.rows):unsqueeze(2) & within(x:size(-1), box.columns)
end

return boxes
