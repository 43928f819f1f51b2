---Surgeries with names and plain options, which can so be stored as data and applied again.
local errors = require("etude.errors")
local history = require("etude.surgery.history")
local members = require("etude.nn.members")
local modules = require("etude.surgery.modules")
local native = require("etude.native")
local option = require("etude.option")
local tables = require("etude.tables")

local recorded = {}

local MAX_DEPTH = 16

local BODY = option.func({ required = true })
local COUNT = option.integer({ min = 0, required = true })
local RECORD = option.list({ required = true })
local STEP = {
  name = option.string({ required = true }),
  options = option.table({ default = {} }),
  path = option.string({ default = "" }),
}

---@alias etude.SurgeryBody fun(model: any, options: table): integer, string?

---@type table<string, { schema: etude.Schema, body: etude.SurgeryBody }>
local definitions = {}

---Options as text, for comparing and for messages. Refuses what JSON cannot hold.
---@param value any
---@param where string
---@param depth integer
---@return string
local function spell(value, where, depth)
  if type(value) == "string" then
    return ("%q"):format(value)
  elseif type(value) == "boolean" or type(value) == "number" and value - value == 0 then
    return tostring(type(value) == "number" and math.tointeger(value) or value)
  elseif not tables.is_plain(value) then
    local format = "%s is stored with the model, so it must be plain data, but is %s"
    errors.fail(format, where, errors.describe(value))
  elseif depth > MAX_DEPTH then
    local format = "%s must be plain data, but contains itself, or is nested more than %d deep"
    errors.fail(format, where, MAX_DEPTH)
  end
  local items, is_list = {}, tables.is_list(value)
  for index, key in ipairs(tables.sorted_keys(value)) do
    if not is_list and type(key) ~= "string" then
      errors.fail("%s is stored with the model, so it must be a list or have names as keys", where)
    end
    local item = spell(value[key], depth == 0 and where .. ": " .. key or where, depth + 1)
    items[index] = is_list and item or ("%s = %s"):format(key, item)
  end
  return "{" .. table.concat(items, ", ") .. "}"
end

---@param name string Of a surgery that is defined.
---@param given? table
---@return etude.Operation
local function new_operation(name, given)
  local options = option.resolve(name, definitions[name].schema, given)
  tables.check_unfolded_size(options, "an option of " .. name)
  local key = name .. spell(options, name, 0)
  return { name = name, options = tables.deep_copy(options), key = key }
end

---@param model etude.Module
---@param key string
---@return boolean
local function any_part_has_had(model, key)
  for _, module in ipairs(model:modules()) do
    if history.has_had(module, key) then
      return true
    end
  end
  return false
end

---@param model etude.Module
---@param operation etude.Operation
---@return integer count
local function perform(model, operation)
  local name = operation.name
  if history.has_had(model, operation.key) then
    return 0
  end
  return history.run(model, operation, function()
    -- A random place of its own: its draws neither depend on others' nor move them.
    local place, options = native.hash(operation.key), tables.deep_copy(operation.options)
    local count, reason = native.with_random_place(place, definitions[name].body, model, options)
    members.note_surgery()
    count = option.check(name, "the count that its function returns", COUNT, count)
    if count == 0 and not any_part_has_had(model, operation.key) then
      local because = reason and ": " .. tostring(reason) or ""
      errors.warn("%s has found nothing to change in %s%s", name, model.class_name, because)
    end
    return count
  end)
end

---Defines a surgery that models remember and checkpoints replay.
---@param name string
---@param schema? etude.Schema Its values must be plain data.
---@param body etude.SurgeryBody Returns how many modules it has changed, and with 0 perhaps why.
---@return fun(model: etude.Module, options?: table): integer apply
function recorded.define(name, schema, body)
  option.check_definition("surgery", name, schema)
  definitions[name] = { schema = schema or {}, body = option.check(name, "its work", BODY, body) }
  return native.keeping_caller(function(model, options)
    modules.check(name, model)
    return perform(model, new_operation(name, options))
  end)
end

---Our own files define their surgeries as they load. A stored name never chooses what is loaded.
---@param name string
local function require_definition(name)
  require("etude.lora")
  for _, file in ipairs(native.list_modules("etude.algorithms.")) do
    if not definitions[name] then
      require("etude.algorithms." .. file)
    end
  end
  if not definitions[name] then
    errors.fail(
      "the model had the surgery %s, which is not defined here; "
        .. "run the code that gives it to surgery.define first",
      errors.describe(name:sub(1, 100))
    )
  end
end

---@param a string
---@param b string
---@return boolean # Whether one of the modules at these paths is, or is inside, the other.
local function overlap(a, b)
  if #a > #b then
    a, b = b, a
  end
  return a == "" or a == b or b:sub(1, #a + 1) == a .. "."
end

---The same surgery in the same part of the model, with options that the record has nowhere.
---@param own etude.PlacedOperation[]
---@param step etude.PlacedOperation
---@param is_wanted table<string, boolean>
---@return etude.Operation?
local function variant_of(own, step, is_wanted)
  for _, placed in ipairs(own) do
    local operation = placed.operation
    local is_same = operation.name == step.operation.name and overlap(placed.path, step.path)
    if is_same and not is_wanted[operation.key] then
      return operation
    end
  end
end

---@param model etude.Module
---@param step etude.PlacedOperation
---@return etude.Module
local function target_of(model, step)
  if step.path == "" then
    return model
  end
  local member = modules.members_by_name(model)[step.path]
  if not member or member.role ~= "module" then
    local format = "%s was applied to '%s', but %s has no such module"
    errors.fail(format, step.operation.name, step.path, model.class_name)
  end
  return member.value
end

---Applies, in order, the steps that the model has not had. Names and options are checked first.
---@param model etude.Module
---@param record etude.SurgeryStep[]
---@return string[] applied Their names.
function recorded.replay(model, record)
  modules.check("surgery.replay", model)
  local steps, is_wanted = {}, {}
  for index, given in ipairs(option.check("surgery.replay", "the record", RECORD, record)) do
    local step = option.resolve(("step %d of the surgery record"):format(index), STEP, given)
    require_definition(step.name)
    steps[index] = { operation = new_operation(step.name, step.options), path = step.path }
    is_wanted[steps[index].operation.key] = true
  end

  local own, applied, is_there = history.operations(model), {}, {}
  for _, placed in ipairs(own) do
    is_there[placed.path .. " " .. placed.operation.key] = true
  end
  for _, step in ipairs(steps) do
    local operation = step.operation
    if not is_there[step.path .. " " .. operation.key] then
      local variant = variant_of(own, step, is_wanted)
      if variant then
        errors.warn("the model was saved with %s, but goes on with %s", operation.key, variant.key)
      elseif perform(target_of(model, step), operation) > 0 then
        table.insert(applied, operation.name)
      end
    end
  end
  return applied
end

return recorded
