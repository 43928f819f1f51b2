-- Ends `etude` by SIGKILL, at a moment that the process cannot foresee.
local assert = require("luassert")
local command = require("support.command")
local etude = require("etude")
local suite = require("support.suite")

local killing = { KILLED = 137 }

-- Returns the status, 0 or KILLED, and the standard error. No checkpoint may be found damaged.
function killing.run_for(seconds, arguments, cwd)
  -- With --foreground, `timeout` signals its own child and nothing else.
  local words = { "timeout", "--foreground", "--preserve-status", "--signal=KILL" }
  table.insert(words, ("%.4f"):format(seconds))
  table.insert(words, suite.command)
  table.move(arguments, 1, #arguments, #words + 1, words)
  local status, _, stderr = command.execute(words, { cwd = cwd, timeout = 900 })
  assert.is_true(status == 0 or status == killing.KILLED, stderr)
  assert.is_nil(stderr:find("damaged"), stderr)
  return status, stderr
end

-- Returns the seconds that a run takes if it is left alone.
function killing.run_to_the_end(arguments, cwd)
  local start = etude.now()
  assert.are.equal(0, (killing.run_for(800, arguments, cwd)))
  return etude.now() - start
end

return killing
