---The transforms that change colours.
local option = require("etude.option")
local options = require("etude.data.steps.options")

---A number stands for the range that reaches so far to each side of `centre`.
---@param centre number
---@param bounds etude.OptionSpec
---@return etude.Option
local function jitter(centre, bounds)
  local reach, range = option.number({ min = 0, max = bounds.max }), options.range(bounds)
  return option.custom(reach.expected .. ", or " .. range.expected, function(value)
    if reach.accept(value) then
      return { math.max(bounds.min, centre - value), math.min(bounds.max, centre + value) }
    end
    return range.accept(value)
  end, { default = 0, doc = "A reach to each side, or the range to draw from." })
end

local FACTOR = jitter(1, { min = 0, max = 255 })
local JITTERS = {
  brightness = FACTOR,
  contrast = FACTOR,
  saturation = FACTOR,
  hue = jitter(0, { min = -0.5, max = 0.5 }),
}

---@type table<string, etude.StepKind>
local kinds = {}

kinds.ColorJitter = {
  positional = { "brightness", "contrast", "saturation", "hue" },
  schema = JITTERS,
  is_random = true,
  lower = function(step)
    local lowered = { kind = "ColorJitter" }
    for name in pairs(JITTERS) do
      lowered["min_" .. name], lowered["max_" .. name] = table.unpack(step[name])
    end
    return lowered
  end,
}

kinds.Normalize = {
  positional = { "mean", "std" },
  schema = {
    mean = options.per_channel({}, { required = true, doc = "What is subtracted." }),
    std = options.per_channel(
      { above = 0 },
      { required = true, doc = "What the difference is divided by." }
    ),
  },
  lower = function(step)
    local lowered = { kind = "Normalize" }
    lowered.red_mean, lowered.green_mean, lowered.blue_mean = options.channels(step.mean)
    lowered.red_std, lowered.green_std, lowered.blue_std = options.channels(step.std)
    return lowered
  end,
}

return kinds
