---The transforms that resize and flip.
local errors = require("etude.errors")
local option = require("etude.option")
local options = require("etude.data.steps.options")
local tables = require("etude.tables")

local FILTERS = { nearest = 0, bilinear = 1, bicubic = 2 }
local INTERPOLATION = option.choice({
  default = "bilinear",
  choices = tables.sorted_keys(FILTERS),
  doc = "All but nearest are antialiased.",
})
local FACTOR = { min = 1e-6, max = 1e6 }

---@type table<string, etude.StepKind>
local kinds = {}

kinds.Resize = {
  positional = { "size" },
  schema = {
    size = options.size({ required = true, doc = "A number is the short side." }),
    interpolation = INTERPOLATION,
    max_size = option.integer({ min = 1, max = options.MAX_SIDE, doc = "Caps the long side." }),
    draft = option.boolean({ doc = "Let the decoder shrink a JPEG first." }),
  },
  lower = function(step)
    local lowered = { kind = "Resize", filter = FILTERS[step.interpolation], draft = step.draft }
    if type(step.size) == "number" then
      return tables.merge(lowered, { short_side = step.size, max_size = step.max_size })
    elseif step.max_size then
      errors.fail("Resize: max_size needs a size that is one number, the short side")
    end
    return tables.merge(lowered, options.sides(step.size))
  end,
  is_uniform = function(step, before)
    return before or type(step.size) == "table"
  end,
}

kinds.RandomResizedCrop = {
  positional = { "size" },
  schema = {
    size = options.size({ required = true, doc = "Of the result." }),
    scale = options.range(FACTOR, { default = { 0.08, 1 }, doc = "The box's share of the area." }),
    ratio = options.range(
      FACTOR,
      { default = { 3 / 4, 4 / 3 }, doc = "Its width over its height." }
    ),
    interpolation = INTERPOLATION,
  },
  is_random = true,
  lower = function(step)
    return tables.merge(options.sides(step.size), {
      kind = "RandomResizedCrop",
      filter = FILTERS[step.interpolation],
      min_scale = step.scale[1],
      max_scale = step.scale[2],
      min_ratio = step.ratio[1],
      max_ratio = step.ratio[2],
    })
  end,
  is_uniform = function()
    return true
  end,
}

kinds.RandomScale = {
  positional = { "scale" },
  schema = {
    scale = options.range(FACTOR, { required = true, doc = "The range of the factor." }),
    base_size = options.size({ doc = "What is scaled; by default the image's size." }),
    interpolation = INTERPOLATION,
  },
  is_random = true,
  lower = function(step)
    return tables.merge(options.sides(step.base_size or 0), {
      kind = "RandomScale",
      filter = FILTERS[step.interpolation],
      min_scale = step.scale[1],
      max_scale = step.scale[2],
    })
  end,
  is_uniform = function()
    return false
  end,
}

---@param vertical boolean
---@return etude.StepKind
local function flip(vertical)
  return {
    positional = { "p" },
    schema = {
      p = option.number({ default = 0.5, min = 0, max = 1, doc = "The chance." }),
      alternating = option.boolean({
        default = false,
        doc = "Flip each sample in every other epoch.",
      }),
    },
    is_random = true,
    lower = function(step)
      if step.alternating and step.p ~= 0.5 then
        errors.fail("%s: an alternating flip happens every other epoch, so leave out p", step.name)
      end
      return { kind = "Flip", vertical = vertical, p = step.p, alternating = step.alternating }
    end,
  }
end

kinds.RandomHorizontalFlip = flip(false)
kinds.RandomVerticalFlip = flip(true)

return kinds
