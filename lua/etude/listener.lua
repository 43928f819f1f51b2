---Listeners: tables with methods named after events. Any such table will do; a class made here also
---gets checked options.
local class = require("etude.class")
local errors = require("etude.errors")
local native = require("etude.native")
local option = require("etude.option")

local listener = {}

local EVENTS = native.event_names()

---`init` is an event, so a class does its own construction in `setup`, once it has its options.
---@class etude.Listener: etude.Object
---@field schema etude.Schema
---@field options table
---@field setup? fun(self: any)
local Listener = class.new("Listener")

---@param options? table
function Listener:_construct(options)
  self.options = option.resolve(self.class_name, self.schema, options)
  if self.setup then
    self:setup()
  end
end

---Defines a class of callback or logger.
---@param name string
---@param schema? etude.Schema
---@return any
function listener.define(name, schema)
  option.check_definition("listener", name, schema)
  local defined = class.new(name, Listener)
  defined.schema = schema or {}
  return defined
end

---@param object table
---@return string
function listener.name_of(object)
  local name = object.class_name or object.name
  return type(name) == "string" and name or "callback"
end

---@param key string
---@return string?
local function misspelt_event(key)
  local bare = key:gsub("^on_", ""):gsub("(%l)(%u)", "%1_%2"):lower()
  for _, event in ipairs(EVENTS) do
    local close = math.abs(#bare - #event) <= 1 and errors.edit_distance(bare, event) <= 1
    if bare == event or (close and #event > #"init") then
      return event
    end
  end
end

---The events that an object hears. A method that is nearly named after one would never be called,
---so it is an error.
---@param object table
---@return table<string, boolean>
function listener.events_of(object)
  local heard = {}
  for _, event in ipairs(EVENTS) do
    heard[event] = type(object[event]) == "function" or nil
  end

  local holder, searched = object, {}
  while type(holder) == "table" and not searched[holder] do
    searched[holder] = true
    for key, value in next, holder do
      local meant = type(value) == "function"
        and type(key) == "string"
        and not heard[key]
        and misspelt_event(key)
      if meant and not heard[meant] then
        errors.fail(
          "%s has a method '%s', which is no event; did you mean '%s'?",
          listener.name_of(object),
          key,
          meant
        )
      end
    end
    holder = (getmetatable(holder) or {}).__index
  end
  return heard
end

return listener
