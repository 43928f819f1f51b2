---Saves and restores what a listener holds, so that its author need not think of resuming.
local Module = require("etude.nn.module")
local Time = require("etude.time")
local class = require("etude.class")
local errors = require("etude.errors")
local native = require("etude.native")
local revisits = require("etude.revisits")
local tables = require("etude.tables")

local listener_state = {}

---They come from the recipe, which may have been changed on purpose.
local NEVER_SAVED = { options = true, phase = true, conflicts = true, claims = true }

---The key that marks a saved object. No field can have it: those that start so are not saved.
local KIND = "_kind"

---@param key any
---@return boolean
local function is_saved_key(key)
  return math.type(key) == "integer" or type(key) == "string" and key:sub(1, 1) ~= "_"
end

---@param value any
---@return boolean
local function has_weights(value)
  return class.is_instance(value, Module)
    or class.is_instance(value, require("etude.metric").Metric)
end

---@param value any
---@return boolean
local function is_live_tensor(value)
  return native.functions.is_tensor(value) and pcall(value.dim, value)
end

---@class etude.Capturing
---@field skipped table<any, boolean> The tables that are being captured, and the model's modules.
---@field may_visit etude.Revisits

local capture

---@param holder table
---@param walk etude.Capturing
---@param top? boolean
---@return table
local function capture_fields(holder, walk, top)
  local saved = {}
  walk.skipped[holder] = true
  for key, value in next, holder do
    if is_saved_key(key) and not (top and NEVER_SAVED[key]) then
      saved[key] = capture(value, walk)
    end
  end
  walk.skipped[holder] = nil
  return saved
end

---@param value any
---@param walk etude.Capturing
---@return any
function capture(value, walk)
  local kind = type(value)
  if kind == "number" or kind == "string" or kind == "boolean" or is_live_tensor(value) then
    return value
  elseif kind == "table" and not walk.may_visit(value) then
    revisits.refuse("a listener", "a field whose name starts with _ is not saved")
  elseif kind ~= "table" or walk.skipped[value] then
    return nil
  elseif tables.is_plain(value) then
    return capture_fields(value, walk)
  elseif getmetatable(value) == Time then
    return { [KIND] = "time", value = value.value, unit = value.unit }
  elseif has_weights(value) then
    return { [KIND] = "object", state = value:state_dict() }
  elseif getmetatable(value).__name == "read-only" then
    return { [KIND] = "read-only", fields = tables.merge(value) }
  end
end

---@param model etude.Module
---@return table<any, boolean>
local function modules_of(model)
  local set = {}
  for _, module in ipairs(model:modules()) do
    set[module] = true
  end
  return set
end

---@param object table
---@param model etude.Module Its modules are saved with it, and not again here.
---@return any
function listener_state.take(object, model)
  if object.state_dict then
    return object:state_dict()
  end
  return capture_fields(
    object,
    { skipped = modules_of(model), may_visit = revisits.counter() },
    true
  )
end

local restore_fields

---@param own any
---@param saved any
---@param open table<table, boolean>
---@param name any The field's.
---@return any
local function restored(own, saved, open, name)
  if is_live_tensor(own) and own:needs_grad() and native.functions.is_tensor(saved) then
    return native.functions.no_grad(own.copy_, own, saved) -- a parameter, which others hold too
  elseif native.functions.is_tensor(saved) then
    return saved:detach():clone():keep()
  elseif type(saved) ~= "table" then
    return saved
  elseif saved[KIND] == "time" then
    return Time(saved.value, saved.unit)
  elseif saved[KIND] == "read-only" then
    return tables.read_only("a saved timestamp", tables.merge(saved.fields))
  elseif saved[KIND] == "object" then
    if has_weights(own) then
      own:load_state_dict(saved.state)
    else
      errors.warn(
        "a listener's '%s' was saved, but there is no module or metric to load it into; "
          .. "make that in setup or at init",
        name
      )
    end
    return own
  end
  return restore_fields(tables.is_plain(own) and own or {}, saved, open)
end

---In place, so that functions and objects stay, and so do others' references to the tables.
---@param holder table
---@param saved table
---@param open table<table, boolean> The tables that are being restored, which no saved one holds.
---@param top? boolean
---@return table
function restore_fields(holder, saved, open, top)
  open[holder] = true
  for key, value in next, holder do
    local is_simple = type(value) == "number" or type(value) == "string" or type(value) == "boolean"
    local was_removed = saved[key] == nil and is_saved_key(key) and not (top and NEVER_SAVED[key])
    if
      was_removed
      and (is_simple or is_live_tensor(value) or tables.is_plain(value) and not open[value])
    then
      holder[key] = nil
    end
  end
  for _, key in ipairs(tables.sorted_keys(saved)) do
    holder[key] = restored(rawget(holder, key), saved[key], open, key)
  end
  open[holder] = nil
  return holder
end

---@param object table
---@param saved any
function listener_state.restore(object, saved)
  if object.load_state_dict then
    object:load_state_dict(saved)
  elseif type(saved) == "table" then
    restore_fields(object, saved, {}, true)
  end
end

return listener_state
