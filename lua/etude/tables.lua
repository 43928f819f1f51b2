---Small helpers for tables.
local native = require("etude.native")

local tables = {}

local MOST_UNFOLDED = 1 << 23
local DEEPEST_COUNTED = 4096 -- whatever writes tables out refuses far less

---Whether it is a table, and no object: it has no metatable.
---@param value any
---@return boolean
function tables.is_plain(value)
  return type(value) == "table" and not getmetatable(value)
end

---The keys in a fixed order. That of `pairs` differs from one process to the next, so it must never
---decide the order in which tensors are made. Names go by their bytes, whatever the locale.
---@generic K
---@param map table<K, any>
---@return K[]
function tables.sorted_keys(map)
  local names = tables.is_plain(map) and native.log_names(map)
  if names then
    return names
  end
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b)
    if type(a) == "number" and type(b) == "number" then
      return a < b
    end
    return type(a) .. tostring(a) < type(b) .. tostring(b)
  end)
  return keys
end

---A new table with the fields of each in turn.
---@param ... table
---@return table
function tables.merge(...)
  local merged = {}
  for _, map in ipairs({ ... }) do
    for key, value in pairs(map) do
      merged[key] = value
    end
  end
  return merged
end

---A copy of plain data, which must not contain itself.
---@generic T
---@param value T
---@return T
function tables.deep_copy(value)
  if type(value) ~= "table" then
    return value
  end
  local copy = {}
  for key, child in pairs(value) do
    copy[key] = tables.deep_copy(child)
  end
  return copy
end

---How many tables `value` comes to, if each counts in every place that holds it.
---@param value table
---@param counts table<table, number> Of those seen so far.
---@param depth integer
---@return number
local function count_unfolded(value, counts, depth)
  if not counts[value] and depth < DEEPEST_COUNTED then
    local count = 1.0 -- a float, which cannot wrap around
    counts[value] = count
    for _, child in next, value do
      if type(child) == "table" then
        count = count + count_unfolded(child, counts, depth + 1)
      end
    end
    counts[value] = count
  end
  return counts[value] or 1
end

---Call this before writing data out or copying it: 60 tables that each hold the next twice would
---take for ever. Cycles and depth are left to the caller.
---@param value any
---@param subject string For the message.
function tables.check_unfolded_size(value, subject)
  if type(value) == "table" and count_unfolded(value, {}, 0) > MOST_UNFOLDED then
    require("etude.errors").fail(
      "%s has more than the limit of %d tables, counting each in every place that holds it",
      subject,
      MOST_UNFOLDED
    )
  end
end

---Whether the keys are exactly 1 to n. An object with a metatable is no list.
---@param value any
---@return boolean
function tables.is_list(value)
  if not tables.is_plain(value) then
    return false
  end
  local count = 0
  for _ in pairs(value) do
    count = count + 1
  end
  for index = 1, count do
    if value[index] == nil then
      return false
    end
  end
  return true
end

---A view of `fields` that refuses writes, and reads of what is not there.
---@param name string For messages.
---@param fields table<string, any>
---@return table
function tables.read_only(name, fields)
  local errors = require("etude.errors")
  return setmetatable({}, {
    __name = "read-only",
    __index = function(_, key)
      if fields[key] == nil then
        errors.unknown(name, "field", key, tables.sorted_keys(fields))
      end
      return fields[key]
    end,
    __newindex = function(_, key)
      errors.fail("%s.%s cannot be set", name, tostring(key))
    end,
    __pairs = function()
      return next, fields
    end,
  })
end

---Whether two lists of sizes, such as tensors' shapes, are equal.
---@param a integer[]
---@param b integer[]
---@return boolean
function tables.same_sizes(a, b)
  return table.concat(a, " ") == table.concat(b, " ")
end

return tables
