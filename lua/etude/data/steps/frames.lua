---The transforms that crop, pad and thin out.
local option = require("etude.option")
local options = require("etude.data.steps.options")
local tables = require("etude.tables")

local MODES = { constant = 0, edge = 1, reflect = 2 }
local SIZE = options.size({ required = true, doc = "Of the result." })
local FILLING = {
  fill = options.per_channel(
    { min = 0, max = 255 },
    { doc = "The level of the padding; 0 by default." }
  ),
  mask_fill = option.integer({
    min = -65535,
    max = 65535,
    doc = "A mask's padding; -1 by default.",
  }),
  padding_mode = option.choice({
    choices = tables.sorted_keys(MODES),
    doc = "By default constant.",
  }),
}

---@param spec? etude.OptionSpec
---@return etude.Option
local function padding(spec)
  local margin = option.integer({ min = 0, max = options.MAX_SIDE })
  return option.custom(
    "a number of pixels, { across, down } or { left, top, right, bottom }",
    options.one_or_list(margin, { [2] = true, [4] = true }),
    spec
  )
end

---@param step etude.Step
---@return etude.NativeStep
local function lower(step)
  local red, green, blue = options.channels(step.fill or 0)
  local margins = type(step.padding) == "table" and step.padding or { step.padding, step.padding }
  return tables.merge(options.sides(step.size or 0), {
    kind = step.name,
    left = margins[1],
    top = margins[2],
    right = margins[3] or margins[1],
    bottom = margins[4] or margins[2],
    mode = MODES[step.padding_mode or "constant"],
    red = math.floor(red + 0.5),
    green = math.floor(green + 0.5),
    blue = math.floor(blue + 0.5),
    mask_fill = step.mask_fill or -1,
    pad_if_needed = step.pad_if_needed,
    max_class_share = step.max_class_share,
    tries = step.tries,
  })
end

---@type table<string, etude.StepKind>
local kinds = {}

kinds.CenterCrop = {
  positional = { "size" },
  schema = tables.merge(FILLING, { size = SIZE }),
  lower = lower,
  is_uniform = function()
    return true
  end,
}

kinds.RandomCrop = {
  positional = { "size" },
  schema = tables.merge(FILLING, {
    size = SIZE,
    padding = padding({ doc = "Added before the crop." }),
    pad_if_needed = option.boolean({
      default = true,
      doc = "Without it, a side that is too short stays so.",
    }),
    max_class_share = option.number({
      default = 1,
      above = 0,
      max = 1,
      doc = "It draws again while one class has more of the labelled pixels.",
    }),
    tries = option.integer({ default = 10, min = 1, max = 1000, doc = "The most draws." }),
  }),
  is_random = true,
  lower = lower,
  is_uniform = function(step, before)
    return before or step.pad_if_needed
  end,
}

kinds.Pad = {
  positional = { "padding" },
  schema = tables.merge(
    FILLING,
    { padding = padding({ required = true, doc = "What is added." }) }
  ),
  lower = lower,
}

kinds.PadToSize = {
  positional = { "size" },
  schema = tables.merge(FILLING, { size = SIZE }),
  lower = lower,
}

local DROPPED =
  option.number({ default = 0.15, min = 0, max = 1, doc = "The share that is dropped." })

kinds.ColOut = {
  positional = { "p_row", "p_col" },
  schema = { p_row = DROPPED, p_col = DROPPED },
  is_random = true,
  lower = function(step)
    return { kind = "ColOut", p_row = step.p_row, p_col = step.p_col }
  end,
}

return kinds
