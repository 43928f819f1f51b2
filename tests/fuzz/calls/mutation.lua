-- Changes one thing in the arguments of a valid call.
local dice = require("fuzz.calls.dice")
local etude = require("etude")
local tables = require("etude.tables")
local values = require("fuzz.calls.values")

local mutation = {}

local MOST_DEPTH, CHANGED_ARGUMENTS = 4, 8

function mutation.is_plain(value)
  return type(value) == "table" and not debug.getmetatable(value)
end

local function changed(value, depth)
  if dice.one_in(4) or depth > MOST_DEPTH then
    return values.any()
  elseif type(value) == "number" then
    return dice.one_in(6) and values.huge() or values.number()
  elseif type(value) == "string" then
    return values.string()
  elseif etude.is_tensor(value) then
    local is_live, like = pcall(values.tensor_like, value)
    return is_live and like or value
  elseif not mutation.is_plain(value) then
    return values.any()
  end
  local copy, keys = tables.merge(value), tables.sorted_keys(value)
  local key = not dice.one_in(8) and dice.pick(keys) or #copy + 1
  copy[key] = changed(copy[key], depth + 1)
  return copy
end

-- Here and below, `arguments` is as table.pack gives it.
function mutation.with_option(arguments, name, value)
  local copy = tables.merge(arguments)
  local has_options = mutation.is_plain(copy[copy.n]) and copy[copy.n][1] == nil
  copy.n = has_options and copy.n or copy.n + 1
  copy[copy.n] = tables.merge(copy[copy.n] or {}, { [name] = value })
  return copy
end

local function with_changed_argument(arguments)
  local copy = tables.merge(arguments)
  local position = dice.one_in(8) and copy.n + 1 or dice.roll(math.max(copy.n, 1))
  copy[position], copy.n = changed(copy[position], 1), math.max(copy.n, position)
  return copy
end

local function empty_string()
  return ""
end

local SWEPT = { values.huge, values.huge, empty_string, values.number, values.string, values.any }

-- A list of variants. `options` has the names that the call takes, and each gets one odd value.
function mutation.variants(arguments, options)
  local variants, value = {}, dice.pick(SWEPT)()
  for index, name in ipairs(options) do
    variants[index] = mutation.with_option(arguments, name, value)
  end
  for _ = 1, CHANGED_ARGUMENTS do
    table.insert(variants, with_changed_argument(arguments))
  end
  return variants
end

return mutation
