---Classes that are called to make an instance, as in `Linear(4, 8)`.
local native = require("etude.native")

local class = {}

---@class etude.Object
---@field class_name string
---@field super? table The class that its own derives from.

local instantiate = native.keeping_caller(function(self, ...)
  local instance = setmetatable({}, self)
  local construct = self._construct or self.init
  if construct then
    construct(instance, ...)
  end
  return instance
end)

---Calling the class runs `init` on a new instance, or `_construct` if the class has one. A listener
---needs that, because its `init` is an event: see etude/listener.lua.
---@param name string
---@param parent? any A class.
---@param on_define? fun(class: table, key: string, value: any) Sees each new field, and must set it.
---@return any
function class.new(name, parent, on_define)
  local defined = { class_name = name, super = parent }

  -- Lua looks up metamethods without __index, so they are inherited by copying.
  for key, value in pairs(parent or {}) do
    if type(key) == "string" and key:sub(1, 2) == "__" then
      defined[key] = value
    end
  end
  defined.__index = defined

  on_define = on_define or parent and getmetatable(parent).__newindex
  return setmetatable(defined, { __index = parent, __call = instantiate, __newindex = on_define })
end

---Whether `value` is the class or one derived from it.
---@param value any
---@param wanted any A class.
---@return boolean
function class.derives_from(value, wanted)
  while type(value) == "table" and not rawequal(value, wanted) do
    value = rawget(value, "super")
  end
  return rawequal(value, wanted)
end

---Whether `value` was made by the class or by one derived from it.
---@param value any
---@param wanted any A class.
---@return boolean
function class.is_instance(value, wanted)
  return type(value) == "table" and class.derives_from(getmetatable(value), wanted)
end

return class
