---Tables whose fields are loaded on first use, so that a recipe pays only for what it names.
local errors = require("etude.errors")
local native = require("etude.native")
local tables = require("etude.tables")

local lazy = {}

---@param name string For messages.
---@param fields table Those that exist already.
---@param loaders table<string, fun(): any> How to load each of the others.
---@return any
function lazy.table(name, fields, loaders)
  return setmetatable(fields, {
    __index = function(self, key)
      if not loaders[key] then
        errors.unknown(name, "member", key, tables.sorted_keys(tables.merge(self, loaders)))
      end
      self[key] = loaders[key]()
      return self[key]
    end,
  })
end

---A loader for `lazy.table`: a module, or one of its fields.
---@param module string
---@param field? string
---@return fun(): any
function lazy.from(module, field)
  return function()
    local loaded = require(module)
    return field and loaded[field] or loaded
  end
end

---@param key string
---@return string
local function squashed(key)
  return (key:gsub("_", ""):lower())
end

---The modules in a folder, by name: label_smoothing.lua holds the class LabelSmoothing, and
---mnist.lua the function mnist.
---@param prefix string Such as "etude.models".
---@return any
function lazy.folder(prefix)
  ---@param file string
  ---@return string name
  ---@return any member
  local function load_member(file)
    local member = require(prefix .. "." .. file)
    return type(member) == "table" and member.class_name or file, member
  end

  return setmetatable({}, {
    __index = function(self, key)
      local files = native.list_modules(prefix .. ".")
      for _, file in ipairs(files) do
        local is_alike = type(key) == "string" and squashed(file) == squashed(key)
        if is_alike and load_member(file) == key then
          self[key] = select(2, load_member(file))
          return self[key]
        end
      end

      local names = {}
      for index, file in ipairs(files) do
        names[index] = load_member(file)
      end
      errors.unknown(prefix, "member", key, names)
    end,
  })
end

return lazy
