---A checked list of transforms. Its first native steps run in the engine, on any thread. What
---follows the first Lua function runs here, on tensors.
local class = require("etude.class")
local errors = require("etude.errors")
local kinds = require("etude.data.steps")
local native = require("etude.native")
local option = require("etude.option")
local step_options = require("etude.data.steps.options")
local tables = require("etude.tables")

local etude = native.functions

local MAX_NESTING = 8
local DESCRIPTION = {
  kind = option.choice({ required = true, choices = { "image" } }),
  channels = option.custom("1 or 3", function(value)
    return (value == 1 or value == 3) and math.tointeger(value) or nil
  end, { default = 3 }),
  transforms = option.list({ default = {} }),
  size = step_options.size(),
}

---@class etude.Chain: etude.Object
---@field steps (etude.Step|function)[]
---@field channels integer
---@field head etude.NativeStep[] The steps before the first function.
---@field tail (etude.NativeStep[]|function)[] The rest, with neighbouring native steps in one list.
---@field is_random boolean Whether a native step is.
---@overload fun(transform: any, channels?: integer): etude.Chain
local Chain = class.new("Chain")

Chain.CHANNELS = option.custom(
  "1 or 3",
  DESCRIPTION.channels.accept,
  { doc = "1 for grey. By default a preprocessing's, or 3." }
)

---@param name string A transform's.
---@return etude.Schema
function Chain.schema_of(name)
  if not kinds[name] then
    errors.unknown("data.transforms", "transform", name, tables.sorted_keys(kinds))
  end
  return tables.merge(kinds[name].schema)
end

---@param given table
---@return etude.Step step With its defaults.
function Chain.check_step(given)
  local name, options = given.name, tables.merge(given)
  options.name = nil
  local step = tables.merge(option.resolve(name, Chain.schema_of(name), options), { name = name })
  kinds[name].lower(step) -- which refuses options that clash
  return step
end

---@param given any
---@return { channels: integer, transforms: table, size?: integer|integer[] }
function Chain.check_description(given)
  return option.resolve("the preprocessing of images", DESCRIPTION, given)
end

---@private
---@param given any
---@param nesting integer
function Chain:_add(given, nesting)
  if type(given) == "function" then
    table.insert(self.steps, given)
  elseif tables.is_list(given) and nesting >= MAX_NESTING then
    errors.fail("a list of transforms contains itself, or is nested more than %d deep", MAX_NESTING)
  elseif tables.is_list(given) then
    for _, item in ipairs(given) do
      self:_add(item, nesting + 1)
    end
  elseif type(given) == "table" and given.name then
    table.insert(self.steps, Chain.check_step(given))
  elseif type(given) == "table" and given.kind then
    local description = Chain.check_description(given)
    self.channels = self.channels or description.channels
    self:_add(description.transforms, nesting + 1)
  else
    errors.fail(
      "a transform must be one of data.transforms, a function, a model's preprocessing or a list "
        .. "of these without holes, but is %s",
      errors.describe(given)
    )
  end
end

---@param step etude.Step
---@param channels integer
local function check_channels(step, channels)
  for _, name in ipairs({ "mean", "std" }) do
    if channels == 1 and type(step[name]) == "table" and #step[name] == 3 then
      errors.fail("Normalize: %s has 3 numbers, but the images have 1 channel", name)
    end
  end
end

---On tensors, so that what a function has made is not rounded to 8 bits.
---@param step etude.Step
---@return fun(image: etude.Tensor): etude.Tensor
local function normalizer(step)
  local function column(value)
    return etude
      .tensor(type(value) == "table" and value or { value }, "float32")
      :reshape({ -1, 1, 1 })
  end
  return function(image)
    return (image - column(step.mean)) / column(step.std)
  end
end

---@param transform any
---@param channels? integer By default those of a preprocessing in the transform, or else 3.
function Chain:init(transform, channels)
  self.steps, self.head, self.tail = {}, {}, {}
  self.channels = channels --[[@as integer]]
  self.is_random = false
  self:_add(transform or {}, 0)
  self.channels = self.channels or 3

  local run, is_normalized = self.head, false
  for position, step in ipairs(self.steps) do
    if type(step) == "function" then
      table.insert(self.tail, step)
      run = {}
    elseif step.draft and position > 1 then
      errors.fail("Resize: a draft is made while decoding, so it must be the first transform")
    elseif is_normalized then
      errors.fail("%s works on 8-bit pixels, so it must come before Normalize", step.name)
    else
      check_channels(step, self.channels)
      is_normalized = step.name == "Normalize"
      self.is_random = self.is_random or kinds[step.name].is_random or false
      if run ~= self.head and #run == 0 then
        table.insert(self.tail, is_normalized and normalizer(step) or run)
      end
      table.insert(run, kinds[step.name].lower(step))
    end
  end
end

---Whether the head is sure to give all samples one size.
---@param is_uniform boolean Whether they start in one.
---@return boolean
function Chain:is_uniform(is_uniform)
  for position = 1, #self.head do
    local step = self.steps[position] --[[@as etude.Step]]
    local rule = kinds[step.name].is_uniform
    if rule then
      is_uniform = rule(step, is_uniform)
    end
  end
  return is_uniform
end

---@param step etude.Step
---@return etude.Chain? chain With the step before Normalize; nil if it has one of that name.
function Chain:with(step)
  local steps, place = tables.merge(self.steps), #self.steps + 1
  for position, own in ipairs(steps) do
    local name = type(own) == "table" and own.name
    if name == step.name then
      return nil
    elseif name == "Normalize" then
      place = position
    end
  end
  table.insert(steps, place, step)
  return Chain(steps, self.channels)
end

---@param added any A transform.
---@return etude.Chain chain With it where the pixels still have 8 bits: before any function or
---Normalize.
function Chain:extended(added)
  local steps, last = tables.merge(self.steps), self.steps[#self.head]
  local is_normalized = type(last) == "table" and last.name == "Normalize"
  table.insert(steps, is_normalized and #self.head or #self.head + 1, added)
  return Chain(steps, self.channels)
end

---@return table? preprocessing Nil unless every step is native and none is random.
function Chain:describe()
  if self.is_random or #self.tail > 0 then
    return nil
  end
  return { kind = "image", channels = self.channels, transforms = Chain(self.steps).steps }
end

---Runs the tail.
---@param image etude.Tensor
---@param mask? etude.Tensor
---@param index integer
---@param draws etude.Cursor|integer
---@return etude.Tensor image
---@return etude.Tensor? mask
function Chain:finish(image, mask, index, draws)
  for number, stage in ipairs(self.tail) do
    local new_mask
    if type(stage) == "table" then
      image, new_mask = native.transform_image(image, mask, stage, draws, index, number)
    else
      image, new_mask = stage(image, mask)
    end
    if not etude.is_tensor(image) then
      errors.fail("a function in a transform must return the image, not %s", errors.describe(image))
    end
    mask = mask and (new_mask or mask)
  end
  return image, mask
end

return Chain
