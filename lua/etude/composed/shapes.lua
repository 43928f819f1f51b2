---Cutting, turning and padding.
local errors = require("etude.errors")
local etude = require("etude")
local option = require("etude.option")
local rules = require("etude.composed.rules")

local shapes = {}

local COUNT = option.integer({ min = 1, required = true })
local AMOUNTS = option.list({ required = true })
local AMOUNT = option.integer()
local PAD = {
  mode = option.choice({
    choices = { "constant", "reflect", "replicate" },
    default = "constant",
    doc = "What fills the border.",
  }),
  value = option.any({ doc = "The constant; 0 by default." }),
}

---@param x etude.Tensor A matrix.
---@return etude.Tensor
function shapes.t(x)
  if x:dim() ~= 2 then
    errors.fail("t needs a matrix, but got %s; call :transpose() with two axes", x:describe())
  end
  return x:transpose(1, 2)
end

---Views of `size` positions each along an axis; the last may be short.
---@param x etude.Tensor
---@param size integer
---@param axis? integer
---@return etude.Tensor[]
function shapes.split(x, size, axis)
  if not rules.whole(size) or size < 1 then
    errors.fail("split needs a size of 1 or more, but got %s", errors.describe(size))
  end
  axis = axis or 1
  local pieces, length = {}, x:size(axis)
  for first = 1, length, size do
    pieces[#pieces + 1] = x:narrow(axis, first, math.min(size, length - first + 1))
  end
  return pieces
end

---At most `count` views of equal length, but for the last.
---@param x etude.Tensor
---@param count integer
---@param axis? integer
---@return etude.Tensor[]
function shapes.chunk(x, count, axis)
  count = option.check("chunk", "the count", COUNT, count)
  return shapes.split(x, math.max(1, (x:size(axis or 1) + count - 1) // count), axis)
end

---@param x etude.Tensor
---@param axes etude.Axes
---@return etude.Tensor
function shapes.flip(x, axes)
  if type(axes) ~= "table" then
    axes = { rules.whole(axes) }
  end
  if #axes == 0 then
    errors.fail("flip needs an axis or a list of axes")
  end
  for _, axis in ipairs(axes) do
    x = x:index_select(axis, etude.arange(x:size(axis) - 1, -1, -1))
  end
  return x
end

---What goes before (`side` 1) or after (`side` -1) x.
---@param x etude.Tensor
---@param axis integer
---@param side integer
---@param amount integer
---@param options table
---@return etude.Tensor
local function border(x, axis, side, amount, options)
  local shape = x:shape()
  local length = shape[axis]
  shape[axis] = amount
  if options.mode == "constant" then
    return etude.full(shape, options.value or 0, x:dtype())
  end
  local needed = options.mode == "reflect" and amount + 1 or 1
  if length < needed then
    local format = "pad: to %s by %d the axis needs a length of %d or more, but has %d"
    errors.fail(format, options.mode, amount, needed, length)
  end
  if options.mode == "replicate" then
    return x:narrow(axis, side, 1):expand(shape)
  end
  return shapes.flip(x:narrow(axis, side == 1 and 2 or length - amount, amount), axis)
end

---@param x etude.Tensor
---@param axis integer
---@param before integer
---@param after integer
---@param options table
---@return etude.Tensor
local function pad_axis(x, axis, before, after, options)
  local length = x:size(axis)
  local kept = length + math.min(before, 0) + math.min(after, 0)
  if kept < 0 then
    errors.fail("pad cannot crop %d from an axis of length %d", length - kept, length)
  end
  local first = kept > 0 and 1 - math.min(before, 0) or 1
  local pieces = { kept == length and x or x:narrow(axis, first, kept) }
  if before > 0 then
    table.insert(pieces, 1, border(x, axis, 1, before, options))
  end
  if after > 0 then
    table.insert(pieces, border(x, axis, -1, after, options))
  end
  return #pieces == 1 and pieces[1] or etude.cat(pieces, axis)
end

---Where each axis of an image lies in memory.
local CHANNELS_LAST = { 1, 4, 2, 3 }

---@param x etude.Tensor
---@param amounts integer[] Before and after the last axis, then the one before it, and so on.
---@param options? etude.PadOptions
---@return etude.Tensor
function shapes.pad(x, amounts, options)
  amounts = option.check("pad", "the amounts", AMOUNTS, amounts)
  options = option.resolve("pad", PAD, options)
  if #amounts % 2 == 1 or #amounts > 2 * x:dim() then
    local format = "pad needs two amounts for each padded axis of %s, but got %d"
    errors.fail(format, x:describe(), #amounts)
  elseif options.value and options.mode ~= "constant" then
    errors.fail("pad takes a value only in the mode 'constant', not in '%s'", options.mode)
  end

  -- Borders are row-major, so an image is padded in the order in which it lies, and stays so.
  local is_image = x:dim() == 4 and x:is_contiguous("channels_last")
  x = is_image and x:movedim(2, 4) or x
  for pair = 1, #amounts // 2 do
    local axis = x:dim() + 1 - pair
    local before = option.check("pad", "an amount", AMOUNT, amounts[2 * pair - 1])
    local after = option.check("pad", "an amount", AMOUNT, amounts[2 * pair])
    x = pad_axis(x, is_image and CHANNELS_LAST[axis] or axis, before, after, options)
  end
  return is_image and x:movedim(4, 2) or x
end

return shapes
