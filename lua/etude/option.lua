---Schemas for options: one declaration gives the default, the check and the reference text.
local errors = require("etude.errors")
local native = require("etude.native")
local tables = require("etude.tables")

---@alias etude.OptionKind fun(spec?: etude.OptionSpec): etude.Option # A value of that kind.

---@class etude.option
---@field any etude.OptionKind
---@field boolean etude.OptionKind
---@field func etude.OptionKind
---@field list etude.OptionKind
---@field string etude.OptionKind
---@field table etude.OptionKind
---@field tensor etude.OptionKind
local option = {}

---@class etude.OptionSpec
---@field default? any
---@field required? boolean Without this or a default, the option may be left out.
---@field doc? string
---@field min? number
---@field max? number
---@field above? number A bound that is itself left out.
---@field below? number
---@field choices? string[]

---@class etude.Option: etude.OptionSpec
---@field expected string What a value must be, for messages.
---@field accept fun(value: any): any The value to use, or nil for a wrong one.

---@alias etude.Schema table<string, etude.Option>

local BOUNDS = { min = "at least", max = "at most", above = "above", below = "below" }

---@param spec any
---@return etude.OptionSpec
local function checked_spec(spec)
  if spec and type(spec) ~= "table" then
    local problem = "an option is declared with a table, such as { default = 1 }, but got %s"
    errors.fail(problem, errors.describe(spec))
  end
  return spec or {}
end

---An option of a kind of your own.
---@param expected string Completes "must be ...".
---@param accept fun(value: any): any Returns the value to use, or nil for a wrong one.
---@param spec? etude.OptionSpec
---@param extra_fields? string[] What `spec` may hold besides default, required and doc.
---@return etude.Option
function option.custom(expected, accept, spec, extra_fields)
  local known = { "default", "required", "doc", table.unpack(extra_fields or {}) }
  local is_known = {}
  for _, field in ipairs(known) do
    is_known[field] = true
  end
  for _, field in ipairs(tables.sorted_keys(checked_spec(spec))) do
    if not is_known[field] then
      errors.unknown("this kind of option", "field", field, known)
    end
  end

  local declared = tables.merge(spec or {}, { expected = expected, accept = accept })
  if declared.default ~= nil and accept(declared.default) == nil then
    errors.fail("the default must be %s, but is %s", expected, errors.describe(declared.default))
  end
  return declared
end

---@param noun string
---@param convert fun(value: number): number?
---@param spec etude.OptionSpec
---@return etude.Option
local function bounded(noun, convert, spec)
  local limits = {}
  for _, bound in ipairs({ "min", "above", "max", "below" }) do
    if spec[bound] then
      limits[#limits + 1] = ("%s %s"):format(BOUNDS[bound], spec[bound])
    end
  end
  local expected = #limits > 0 and noun .. ", " .. table.concat(limits, " and ") or noun

  return option.custom(expected, function(value)
    local inside = type(value) == "number"
      and value >= (spec.min or -math.huge)
      and value <= (spec.max or math.huge)
      and value > (spec.above or -math.huge)
      and value < (spec.below or math.huge)
    return inside and convert(value) or nil
  end, spec, tables.sorted_keys(BOUNDS))
end

---A finite number.
---@param spec? etude.OptionSpec
---@return etude.Option
function option.number(spec)
  return bounded("a number", tonumber, checked_spec(spec))
end

---A whole number.
---@param spec? etude.OptionSpec
---@return etude.Option
function option.integer(spec)
  return bounded("an integer", math.tointeger, checked_spec(spec))
end

---@param expected string
---@param test fun(value: any): boolean
---@return fun(spec?: etude.OptionSpec): etude.Option
local function kind(expected, test)
  return function(spec)
    return option.custom(expected, function(value)
      if test(value) then
        return value
      end
    end, spec)
  end
end

---@param name string
---@return fun(value: any): boolean
local function has_type(name)
  return function(value)
    return type(value) == name
  end
end

option.boolean = kind("true or false", has_type("boolean"))
option.string = kind("a string", has_type("string"))
option.table = kind("a table", has_type("table"))
option.func = kind("a function", has_type("function"))
option.list = kind("a list", tables.is_list)
option.tensor = kind("a tensor", native.functions.is_tensor)
option.any = kind("anything", function()
  return true
end)

---@param item etude.Option
---@param value any
---@return any[]? accepted A new list.
local function accept_each(item, value)
  if not tables.is_list(value) then
    return nil
  end
  local accepted = {}
  for index, given in ipairs(value) do
    accepted[index] = item.accept(given)
    if accepted[index] == nil then
      return nil
    end
  end
  return accepted
end

---A list of strings, which may be empty.
---@param spec? etude.OptionSpec
---@return etude.Option
function option.strings(spec)
  return option.custom("a list of strings", function(value)
    return accept_each(option.string(), value)
  end, spec)
end

---A list of one item or more, each of which must pass `item`.
---@param item etude.Option
---@param spec? etude.OptionSpec
---@return etude.Option
function option.list_of(item, spec)
  return option.custom("a list of one or more items, each " .. item.expected, function(value)
    local accepted = accept_each(item, value)
    return accepted and #accepted > 0 and accepted or nil
  end, spec)
end

---One of the strings in `spec.choices`.
---@param spec etude.OptionSpec
---@return etude.Option
function option.choice(spec)
  local choices = checked_spec(spec).choices or errors.fail("option.choice needs a list of choices")
  ---@cast choices string[]
  return option.custom("one of '" .. table.concat(choices, "', '") .. "'", function(value)
    for _, choice in ipairs(choices) do
      if value == choice then
        return value
      end
    end
  end, spec, { "choices" })
end

---A time such as "10ep". A bare integer counts epochs.
---@param spec? etude.OptionSpec
---@return etude.Option
function option.time(spec)
  local expected =
    "a time such as '10ep', '500ba', '1e6sp' or '0.5dur', with a whole number unless in dur"
  return option.custom(expected, require("etude.time").convert, spec)
end

---How often: a time, or a function of the state and the event. It resolves to an etude.Interval.
---@param spec? etude.OptionSpec
---@return etude.Option
function option.interval(spec)
  local expected = "a time such as '1ep', '500ba' or '10m' that is not negative, or a function"
  return option.custom(expected, require("etude.interval").convert, spec)
end

---Checks one value.
---@param owner string Such as "SGD".
---@param name string
---@param declared etude.Option
---@param value any
---@return any
function option.check(owner, name, declared, value)
  if value == nil then
    -- A copy, so that editing the result cannot change the default.
    value = tables.is_list(declared.default) and tables.merge(declared.default) or declared.default
  end
  if value == nil then
    if declared.required then
      errors.fail("%s needs %s: %s", owner, name, declared.expected)
    end
    return nil
  end

  local accepted = declared.accept(value)
  if accepted == nil then
    errors.fail(
      "%s: %s must be %s, but is %s",
      owner,
      name,
      declared.expected,
      errors.describe(value)
    )
  end
  return accepted
end

---Checks what the user gave against a schema, and fills in the defaults.
---@param owner string Such as "SGD".
---@param schema etude.Schema
---@param given? table
---@return table
function option.resolve(owner, schema, given)
  if given ~= nil and type(given) ~= "table" then
    errors.fail("%s takes its options in a table, but got %s", owner, errors.describe(given))
  end
  given = given or {}
  local names = tables.sorted_keys(schema)
  for _, name in ipairs(tables.sorted_keys(given)) do
    if not schema[name] then
      errors.unknown(owner, "option", name, names)
    end
  end

  local resolved = {}
  for _, name in ipairs(names) do
    resolved[name] = option.check(owner, name, schema[name], given[name])
  end
  return resolved
end

---Checks the name and the schema given to etude.algorithm and its kin.
---@param noun string Such as "algorithm".
---@param name any
---@param schema any
function option.check_definition(noun, name, schema)
  if type(name) ~= "string" then
    errors.fail("a new %s needs a name, but got %s", noun, errors.describe(name))
  end
  schema = option.check(name, "the schema", option.table({ default = {} }), schema)
  for key, declared in pairs(schema) do
    if type(declared) ~= "table" or not declared.accept then
      errors.fail(
        "%s: declare %s with etude.option, as in option.number({ default = 1 })",
        name,
        key
      )
    end
  end
end

return option
