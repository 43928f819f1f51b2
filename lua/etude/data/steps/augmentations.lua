---RandAugment and AugMix, and the operations that they choose from.
local option = require("etude.option")
local options = require("etude.data.steps.options")
local tables = require("etude.tables")

local NOTHING = option.custom("left out", function() end)
local SLOPE = option.number({ required = true, min = -1000, max = 1000 })
local PIXELS = option.integer({ required = true, min = -options.MAX_SIDE, max = options.MAX_SIDE })
local FACTOR = option.number({ required = true, min = 0, max = 255 })

---In the order of engine/images/operations.h.
local OPERATIONS = {
  { name = "autocontrast", amount = NOTHING },
  { name = "equalize", amount = NOTHING },
  { name = "posterize", amount = option.integer({ required = true, min = 0, max = 8 }) },
  { name = "solarize", amount = option.integer({ required = true, min = 0, max = 256 }) },
  { name = "rotate", amount = option.number({ required = true, min = -360, max = 360 }) },
  { name = "shear_x", amount = SLOPE },
  { name = "shear_y", amount = SLOPE },
  { name = "translate_x", amount = PIXELS },
  { name = "translate_y", amount = PIXELS },
  { name = "color", amount = FACTOR },
  { name = "contrast", amount = FACTOR },
  { name = "brightness", amount = FACTOR },
  { name = "sharpness", amount = FACTOR },
}

local ENHANCEMENTS = 4

---The engine takes a set as a bit for each operation, and then one for each enhancement as the paper
---draws it.
local NAMES, NUMBER_OF, BIT_OF = {}, {}, {}
local SETS = { all = 0, safe = 0, original = 0 }
for place, operation in ipairs(OPERATIONS) do
  local name, bit = operation.name, 1 << place - 1
  NAMES[place], NUMBER_OF[name], BIT_OF[name] = name, place - 1, bit
  SETS.all = SETS.all | bit
  if operation.amount == FACTOR then
    BIT_OF[name .. "_original"] = bit << ENHANCEMENTS
    SETS.original = SETS.original | bit << ENHANCEMENTS
  else
    SETS.safe, SETS.original = SETS.safe | bit, SETS.original | bit
  end
end

---@param set any
---@return integer? bits Nil unless it names a set, or lists different operations.
local function bits_of(set)
  if not tables.is_list(set) then
    return SETS[set]
  end
  local bits = 0
  for _, name in ipairs(set) do
    if not BIT_OF[name] or bits & BIT_OF[name] ~= 0 then
      return nil
    end
    bits = bits | BIT_OF[name]
  end
  return bits > 0 and bits or nil
end

local SET = option.custom(
  "'all', 'safe', 'original', or a list of different operations",
  function(set)
    return bits_of(set) and set
  end,
  { default = "all", doc = "The operations to draw from." }
)

---@param default number
---@return etude.Option
local function severity(default)
  return option.number({ default = default, min = 0, max = 10, doc = "How strong they may be." })
end

---@param step etude.Step
---@return etude.NativeStep
local function lower_drawing(step)
  return tables.merge(step, { kind = step.name, set = bits_of(step.augmentation_set) })
end

---@type table<string, etude.StepKind>
local kinds = {}

kinds.RandAugment = {
  positional = { "severity", "depth" },
  schema = {
    severity = severity(9),
    depth = option.integer({ default = 2, min = 0, max = 100, doc = "Operations on each image." }),
    augmentation_set = SET,
  },
  is_random = true,
  lower = lower_drawing,
}

kinds.AugMix = {
  positional = { "severity", "depth", "width" },
  schema = {
    severity = severity(3),
    depth = option.integer({
      default = -1,
      max = 100,
      doc = "Operations in each chain. With 0 or less, each draws 1, 2 or 3.",
    }),
    width = option.integer({ default = 3, min = 1, max = 100, doc = "The number of chains." }),
    alpha = option.number({
      default = 1,
      min = 1e-6,
      max = 1e6,
      doc = "The larger it is, the more even the blend.",
    }),
    augmentation_set = SET,
  },
  is_random = true,
  lower = lower_drawing,
}

kinds.Operation = {
  positional = { "operation", "amount" },
  schema = {
    operation = option.choice({
      required = true,
      choices = NAMES,
      doc = "What to do to the image.",
    }),
    amount = option.number({ doc = "How strong it is." }),
  },
  lower = function(step)
    local number = NUMBER_OF[step.operation]
    local amount =
      option.check(step.operation, "amount", OPERATIONS[number + 1].amount, step.amount)
    return { kind = "Operation", operation = number, amount = amount }
  end,
}

return kinds
