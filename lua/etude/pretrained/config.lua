---A JSON file of settings that somebody else wrote.
local class = require("etude.class")
local disk = require("etude.disk")
local errors = require("etude.errors")
local native = require("etude.native")
local option = require("etude.option")
local tables = require("etude.tables")
local text = require("etude.logging.text")

local LARGEST_BYTES = 64 << 20
local COUNT = option.integer({ min = 1 })

---@class etude.pretrained.Config: etude.Object
---@field path string
---@field values table
---@overload fun(path: string, values: table): etude.pretrained.Config
local Config = class.new("Config")

---@param path string For messages.
---@param values table
function Config:init(path, values)
  self.path, self.values = path, values
end

---@param path string
---@return etude.pretrained.Config
function Config.read(path)
  local values, problem = native.parse_checkpoint_json(disk.read_text(path, LARGEST_BYTES))
  if type(values) ~= "table" then
    errors.fail("%s %s", path, problem or "must hold a JSON object")
  end
  return Config(path, values)
end

---A setting, checked as an option is.
---@param name string
---@param declared etude.Option
---@param default? any For a setting that is absent or null.
---@return any
function Config:get(name, declared, default)
  local value = self.values[name]
  return option.check(self.path, name, declared, value == nil and default or value)
end

---@param name string
---@param default? integer
---@return any
function Config:count(name, default)
  return self:get(name, COUNT, default)
end

---@param name string
---@param default? number
---@return any
function Config:number(name, default)
  return self:get(name, option.number({ min = 0 }), default)
end

---@param name string
---@param default boolean
---@return boolean
function Config:flag(name, default)
  return self:get(name, option.boolean({ default = default }))
end

---@param name string
---@return etude.pretrained.Config
function Config:section(name)
  return Config(self.path, self:get(name, option.table(), {}))
end

---@param name string
---@param advice string
function Config:refuse(name, advice)
  local value = text.clipped(text.json(self.values[name]), 200)
  errors.fail("%s: %s = %s is not implemented; %s", self.path, text.one_line(name), value, advice)
end

---Refuses a setting unless it is absent or has one of the values.
---@param name string
---@param ... any
function Config:expect(name, ...)
  local shown = {}
  for index, allowed in ipairs({ ... }) do
    shown[index] = text.json(allowed)
    if self.values[name] == nil or text.json(self.values[name]) == shown[index] then
      return
    end
  end
  self:refuse(name, "Etude has only " .. table.concat(shown, ", "))
end

---Refuses every setting but these.
---@param known string[]
function Config:expect_only(known)
  local others = tables.merge(self.values)
  for _, name in ipairs(known) do
    others[name] = nil
  end
  for _, name in ipairs(tables.sorted_keys(others)) do
    self:refuse(name, "Etude has only " .. table.concat(known, ", "))
  end
end

---What Transformers' id2label says.
---@return integer count
---@return string[]? names Nil where they are only the placeholders LABEL_0, LABEL_1 and so on.
function Config:labels()
  local by_id, names, are_named = self:section("id2label"), {}, false
  for label = 0, #tables.sorted_keys(by_id.values) - 1 do
    local name = by_id.values[tostring(label)]
    if type(name) ~= "string" and type(name) ~= "number" then
      errors.fail("%s: id2label has no name for the label %d", self.path, label)
    end
    names[label + 1] = tostring(name)
    are_named = are_named or name ~= "LABEL_" .. label
  end
  return #names > 0 and #names or self:count("num_labels", 2), are_named and names or nil
end

return Config
