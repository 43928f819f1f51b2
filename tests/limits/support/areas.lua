-- Makes tests of the cases in limits/cases/AREA.lua. A case has:
--   what      its row in docs/limits.md, or without a limit the name of its test
--   limit     the largest amount that is allowed
--   says      a part of the message for one more; without it, a case without a limit must succeed
--   try       a function of the amount, for the capped child
--   words     in place of that, a function of the amount that gives a whole command
--   files     a function of the amount and a folder, which writes what the child is to read
--   answers   a function of the amount, which lists the answers of a server at $SERVER
--   env       the child's variables; one that is "SERVER" gets that address too
--   at_limit  false if the limit itself cannot be tried, or "long" if that is slow
--   status    the exit status that goes with `says`, if not 1; with 0, it is in the output
--   long, needs ("images", "tokenizers", "zlib" or "curl"), mib, seconds
local capped = require("limits.support.capped")
local command = require("support.command")
local scripted = require("lua.hub.support.scripted")
local suite = require("support.suite")
local tables = require("etude.tables")

local assert = require("luassert")
local busted = require("busted")

local areas = {}

local CHILD = suite.root .. "/tests/limits/support/child.lua"

local function run(area, number, case, amount)
  local folder <close> = command.temporary_folder()
  local server <close> = case.answers and scripted.start()
  local env = tables.merge(case.env or {})
  if server then
    server.queue(table.unpack(case.answers(amount)))
    for name, value in pairs(tables.merge(env, { SERVER = "SERVER" })) do
      env[name] = value == "SERVER" and server.url or value
    end
  end
  if case.files then
    case.files(amount, folder)
  end
  local words = case.words and case.words(amount)
    or { suite.command, "run", CHILD, area, number, amount }
  return capped(words, { cwd = folder.path, env = env, mib = case.mib, seconds = case.seconds })
end

local function it_for(case, is_long)
  if case.needs and not suite["with_" .. case.needs] then
    return suite.it_if(false, "needs a build with " .. case.needs)
  end
  return is_long and suite.it_long or busted.it
end

local function add_tests(area, number, case)
  local name = case.limit and case.what .. ": one more is past the limit" or case.what
  it_for(case, case.long)(name, function()
    local status, output, complaints = run(area, number, case, case.limit and case.limit + 1)
    assert.are.equal(case.status or case.says and 1 or 0, status, complaints:sub(1, 2000))
    if case.says then
      assert.matches(case.says, (status == 0 and output or complaints):sub(1, 2000), 1, true)
    end
  end)

  if case.limit and case.at_limit ~= false then
    local is_long = case.long or case.at_limit == "long"
    it_for(case, is_long)(case.what .. ": the limit is allowed", function()
      local status, output, complaints = run(area, number, case, case.limit)
      assert.are.equal(0, status, complaints:sub(1, 2000))
      assert.is_nil(output:find(case.says, 1, true))
    end)
  end
end

function areas.test(area)
  local cases = require("limits.cases." .. area)
  busted.describe("the limits of " .. cases.heading, function()
    for number, case in ipairs(cases) do
      add_tests(area, number, case)
    end
  end)
end

return areas
