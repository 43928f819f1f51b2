-- Makes one call: notes it in the journal first, bounds its time, and reads what it gives.
local api = require("fuzz.calls.api")
local etude = require("etude")
local suite = require("support.suite")
local tables = require("etude.tables")

local caller = {}

local MOST_SECONDS, MOST_HEAP_KB = suite.sanitized and 30 or 5, 400000
local MOST_ELEMENTS, MOST_WEIGHTS, MOST_ITEMS = 100000, 1000000, 12
local INSTRUCTIONS_BETWEEN_CHECKS, GAVE_UP = 100000, 3
local TOO_LARGE = {}

local journal = assert(io.open("journal", "w"))
journal:setvbuf("line")
local started = os.clock()

function caller.note(kind, text)
  journal:write(kind, " ", (text:gsub("[^ -~]", "?")), "\n")
end

local function check_progress()
  if os.clock() - started > MOST_SECONDS or collectgarbage("count") > MOST_HEAP_KB then
    io.stderr:write(debug.traceback("it runs on and on", 2))
    os.exit(GAVE_UP)
  end
end

function caller.watch(thread)
  debug.sethook(thread, check_progress, "", INSTRUCTIONS_BETWEEN_CHECKS)
end

local function shown(value, depth)
  if etude.is_tensor(value) then
    return pcall(value.describe, value) and value:describe() or tostring(value)
  elseif type(value) == "string" then
    return ("%q"):format(value:sub(1, 20))
  elseif type(value) ~= "table" then
    return (type(value) == "number" or type(value) == "boolean") and tostring(value) or type(value)
  elseif debug.getmetatable(value) or depth > 3 then
    return rawget(debug.getmetatable(value) or {}, "class_name") or api.names[value] or "{...}"
  end
  local items = {}
  for key, item in next, value do
    items[#items + 1] = (type(key) == "string" and key .. " = " or "") .. shown(item, depth + 1)
  end
  return "{" .. table.concat(items, ", ", 1, math.min(#items, 2 * MOST_ITEMS)) .. "}"
end

local function count_weights(module)
  local count = 0
  for _, parameter in ipairs(module:parameters()) do
    count = count + parameter:numel()
  end
  return count
end

-- Reading runs the kernels. It raises for a result that is too large to go on with.
local function read(value, depth)
  if etude.is_tensor(value) then
    assert(value:numel() <= MOST_ELEMENTS, TOO_LARGE)
    value:totable()
  elseif etude.nn.is_instance(value, etude.nn.Module) then
    assert(count_weights(value) <= MOST_WEIGHTS, TOO_LARGE)
  elseif type(value) == "table" and not debug.getmetatable(value) and depth < 2 then
    local keys = tables.sorted_keys(value)
    for index = 1, math.min(#keys, MOST_ITEMS) do
      read(value[keys[index]], depth + 1)
    end
  end
end

local function call_and_read(callee, arguments)
  local results = table.pack(callee(table.unpack(arguments, 1, arguments.n)))
  for index = 1, math.min(results.n, MOST_ITEMS) do
    read(results[index], 0)
  end
  return results
end

-- Returns the results as table.pack gives them, or nil and the error.
function caller.call(name, callee, arguments)
  local texts = {}
  for index = 1, arguments.n do
    texts[index] = shown(arguments[index], 1)
  end
  caller.note("call", ("%s(%s)"):format(name, table.concat(texts, ", ")))
  started, caller.last_name = os.clock(), name
  local succeeded, outcome = pcall(call_and_read, callee, arguments)
  if succeeded then
    return outcome
  elseif rawequal(outcome, TOO_LARGE) then
    collectgarbage() -- before the tape computes it
  elseif type(outcome) == "string" and outcome:find("^%[etude%] ") then
    caller.note("obscure", ("%s %s"):format(name, outcome:match("^%S+ ([^\n]*)")))
  end
  return nil, outcome
end

return caller
