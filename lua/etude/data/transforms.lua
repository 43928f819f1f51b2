---The module `etude.data.transforms`: a constructor for each kind of native transform. What one
---returns is plain data, such as { name = "CenterCrop", size = 224 }.
local Chain = require("etude.data.chain")
local errors = require("etude.errors")
local kinds = require("etude.data.steps")
local tables = require("etude.tables")

---@param value any
---@return boolean
local function is_options(value)
  return type(value) == "table" and value[1] == nil
end

---@param name string
---@param positional string[]
---@return fun(...: any): etude.Step
local function constructor(name, positional)
  return function(...)
    local values = table.pack(...)
    local step = {}
    if is_options(values[values.n]) then
      step, values.n = tables.merge(values[values.n]), values.n - 1
    end
    for position = 1, values.n do
      local field, value = positional[position], values[position]
      if value ~= nil and (not field or step[field] ~= nil) then
        errors.fail(
          "%s takes %s, then a table of other options",
          name,
          table.concat(positional, ", ")
        )
      elseif value ~= nil then
        step[field] = value
      end
    end
    step.name = name
    return Chain.check_step(step)
  end
end

---@class etude.data.transforms
---Composer's AugMix, at a place of your choice.
---@field AugMix fun(severity?: integer, depth?: integer, width?: integer, options?: table): etude.Step
---@field CenterCrop fun(size: etude.Pair, options?: table): etude.Step Cuts out the middle, padded if need be.
---@field ColOut fun(p_row?: number, p_col?: number): etude.Step Drops rows and columns at random.
---Changes the four by random amounts, in a random order.
---@field ColorJitter fun(brightness?: any, contrast?: any, saturation?: any, hue?: any): etude.Step
---@field Normalize fun(mean: number|number[], std: number|number[]): etude.Step Only functions may follow it.
---@field Operation fun(operation: string, amount?: number): etude.Step One of RandAugment's, by a fixed amount.
---@field Pad fun(padding: integer|integer[], options?: table): etude.Step Adds a border.
---@field PadToSize fun(size: etude.Pair, options?: table): etude.Step Pads evenly, and never crops.
---Composer's RandAugment, at a place of your choice.
---@field RandAugment fun(severity?: integer, depth?: integer, options?: table): etude.Step
---@field RandomCrop fun(size: etude.Pair, options?: table): etude.Step Cuts out a random place.
---@field RandomHorizontalFlip fun(p?: number, options?: table): etude.Step Mirrors some images.
---@field RandomResizedCrop fun(size: etude.Pair, options?: table): etude.Step Resizes a random box.
---@field RandomScale fun(scale: number[], options?: table): etude.Step Resizes by a uniform factor.
---@field RandomVerticalFlip fun(p?: number, options?: table): etude.Step Mirrors some images.
---@field Resize fun(size: etude.Pair, options?: table): etude.Step Resizes the whole image.
local transforms = {}
for name, kind in pairs(kinds) do
  transforms[name] = constructor(name, kind.positional)
end

return setmetatable(transforms, {
  __index = function(_, name)
    if name == "ToTensor" or name == "Compose" then
      errors.fail("%s is not needed: a transform is a plain list, and always gives tensors", name)
    end
    errors.unknown("data.transforms", "transform", name, tables.sorted_keys(kinds))
  end,
})
