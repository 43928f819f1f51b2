-- Gives libFuzzer's inputs to one of targets/. A target has
--   seeds()      which gives sound inputs, each as a list of parts, such as its files' contents;
--   read(...)    which takes the parts, and raises an error if they are refused.
-- A refusal must be one that we have worded. One that Lua has worded is kept as a finding, and so
-- is a broken promise, and the search goes on. It runs in a scratch folder.
local tests, predict_in_c = ...
package.path = ("%s/?.lua;%s"):format(tests, package.path)

local files = require("fuzz.parsers.files")
local mutations = require("fuzz.parsers.mutations")

local SEPARATOR = "\n-----\n"
local INPUTS_BETWEEN_COLLECTIONS = 200
local WORD_START = "%f[%a']"
local FAULTS = {
  "attempt to %a+",
  "bad argument #",
  "assertion failed",
  "has no integer representation",
  "stack overflow",
  "invalid value %(",
  "invalid conversion",
  "invalid order function",
  "invalid use of",
  "invalid UTF%-8 code",
  "malformed pattern",
  "resulting string too large",
  "too many results",
  "table index is",
  "'for' %a+",
  "broken promise",
}

local folder = assert(os.getenv("ETUDE_FUZZ_FOLDER"), "run this with scripts/fuzz")
local target = require("fuzz.parsers.targets." .. folder:match("[^/]+$"))
target.predict_in_c = predict_in_c

for number, parts in ipairs(target.seeds()) do
  local is_read, problem = pcall(target.read, table.unpack(parts))
  assert(is_read, ("seed %d is refused: %s"):format(number, problem))
  files.write(("%s/corpus/seed-%d"):format(folder, number), table.concat(parts, SEPARATOR))
end

local function split(input)
  local parts = {}
  for part in (input .. SEPARATOR):gmatch("(.-)\n%-%-%-%-%-\n") do
    parts[#parts + 1] = part
  end
  -- Parts that the input has lost are empty.
  return table.move({ "", "", "", "" }, 1, 4, #parts + 1, parts)
end

-- A refusal may quote its input. The frontier keeps Lua from calling memcmp, from which libFuzzer
-- would learn these words.
local function is_fault(problem, input)
  for _, fault in ipairs(FAULTS) do
    if problem:find(WORD_START .. fault) and not input:find(WORD_START .. fault) then
      return true
    end
  end
  return false
end

local harness, inputs, reported = { mutate = mutations.replace_value }, 0, {}

-- Once for each place that raises.
local function report(traceback, input)
  local place = traceback:match("([%w_]+%.lua:%d+)")
  if not reported[place] then
    reported[place] = true
    local name = ("%s/findings/%s"):format(folder, (place:gsub("%W+", "-")))
    files.write(name, input)
    io.stderr:write(("finding: %s: %s\n"):format(name, traceback))
  end
end

function harness.try(input)
  local function traceback_of_fault(problem)
    return is_fault(tostring(problem), input) and debug.traceback(tostring(problem), 2)
  end
  local _, traceback = xpcall(target.read, traceback_of_fault, table.unpack(split(input)))
  if traceback then
    report(traceback, input)
  end
  inputs = inputs + 1
  if inputs % INPUTS_BETWEEN_COLLECTIONS == 0 then
    collectgarbage()
  end
end

return harness
