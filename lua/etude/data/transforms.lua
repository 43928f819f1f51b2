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

---@type table<string, fun(...: any): etude.Step>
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
