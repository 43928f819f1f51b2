---Errors that point at the user's line, and suggestions for misspelt names.
local native = require("etude.native")

local errors = {}

local NAMES_SHOWN = 8

---Raises a formatted message, at the innermost line that is not Etude's own.
---@param format string
---@param ... any
function errors.fail(format, ...)
  native.fail(format:format(...))
end
errors.fail = native.keeping_caller(errors.fail)

---Reads raw fields only, since some tables refuse names that they do not have.
---@param value table
---@return string
local function describe_table(value)
  if rawget(value, "class_name") then
    return "the class " .. tostring(value.class_name)
  end
  local own = getmetatable(value)
  return "a " .. tostring(type(own) == "table" and rawget(own, "class_name") or "table")
end

---Gives a formatted warning through Lua's `warn`, which the host decides how to show.
---@param format string
---@param ... any
function errors.warn(format, ...)
  warn(format:format(...), "")
end

---Names a value for a message.
---@param value any
---@return string
function errors.describe(value)
  if native.functions.is_tensor(value) then
    return "a tensor, " .. value:describe()
  elseif type(value) == "string" then
    local is_url = value:find("^%a[%w+.-]*://") -- which may hold a secret
    return ("'%s'"):format(is_url and require("etude.store.address").shown(value) or value)
  elseif type(value) == "table" then
    return describe_table(value)
  elseif type(value) == "function" or type(value) == "userdata" or type(value) == "thread" then
    return "a " .. type(value)
  end
  return tostring(value)
end

---The message of a caught error without its file and line, for passing on inside another.
---@param raised any
---@return string
function errors.cause(raised)
  return (tostring(raised):gsub("^[^\n]-:%d+: ", ""))
end

---The first few names, and how many others there are.
---@param names string[]
---@return string
function errors.listing(names)
  local shown = table.concat(names, ", ", 1, math.min(#names, NAMES_SHOWN))
  if #names > NAMES_SHOWN then
    return ("%s and %d more"):format(shown, #names - NAMES_SHOWN)
  end
  return #names > 0 and shown or "none"
end

---Counts insertions, deletions, replacements and swaps of neighbours.
---@param a string
---@param b string
---@return integer
function errors.edit_distance(a, b)
  local before, last = {}, {}
  for j = 0, #b do
    last[j] = j
  end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      local replaced = last[j - 1] + (a:byte(i) == b:byte(j) and 0 or 1)
      row[j] = math.min(last[j] + 1, row[j - 1] + 1, replaced)
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        row[j] = math.min(row[j], before[j - 2] + 1)
      end
    end
    before, last = last, row
  end
  return last[#b]
end

---The known name that was probably meant, if any is close.
---@param name string
---@param known string[]
---@return string?
function errors.suggest(name, known)
  if #name > 100 then
    return nil
  end
  local best, best_distance = nil, math.max(1, #name // 3) + 1
  for _, candidate in ipairs(known) do
    local may_be_close = #candidate - #name < best_distance -- one from a file may be very long
    local distance = may_be_close and errors.edit_distance(name:lower(), candidate:lower())
    if distance and distance < best_distance then
      best, best_distance = candidate, distance
    end
  end
  return best
end

---Refuses a name, with the one that was probably meant or else all of them.
---@param owner string Such as "SGD".
---@param kind string Such as "option".
---@param name any
---@param known any[]
function errors.unknown(owner, kind, name, known)
  local sorted = {}
  for index, choice in ipairs(known) do
    sorted[index] = tostring(choice)
  end
  table.sort(sorted)
  local meant = type(name) == "string" and errors.suggest(name, sorted)
  local advice = #sorted == 0 and "it takes none"
    or "the choices are " .. table.concat(sorted, ", ")
  if meant then
    advice = ("did you mean '%s'?"):format(meant)
  end
  errors.fail("%s has no %s %s; %s", owner, kind, errors.describe(name), advice)
end

return errors
