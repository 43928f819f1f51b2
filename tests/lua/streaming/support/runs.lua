-- Runs recipe.lua.
local assert = require("luassert")
local command = require("support.command")
local suite = require("support.suite")

local runs = {}

local KILLED = 128 + 9

function runs.try(cwd, env, ...)
  local recipe = suite.root .. "/tests/lua/streaming/support/recipe.lua"
  return command.run({ "run", recipe, ... }, { cwd = cwd, env = env })
end

function runs.finish(...)
  local status, stdout, stderr = runs.try(...)
  assert.are.equal(0, status, stderr)
  return stdout, stderr
end

function runs.kill(...)
  local status, _, stderr = runs.try(...)
  assert.are.equal(KILLED, status, stderr)
end

-- The resumed run must print the very end of what the whole one did, from after a checkpoint.
function runs.check_resumed(whole, resumed, least_batch)
  local first = tonumber(resumed:match("^%d+"))
  assert.is_true(first > least_batch and first % 4 == 1, resumed)
  assert.are.equal(whole:match("\n(" .. first .. ": .*)$"), resumed)
end

return runs
