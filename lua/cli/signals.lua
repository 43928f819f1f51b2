---Lets a run that saves checkpoints answer SIGTERM and Ctrl-C with one more.
local interrupts = require("etude.checkpoints.interrupts")

local signals = {}

local SIGNALLED = 128

---@param host etude.cli.Host
---@return fun(): integer? report If a signal has stopped a run, says so and gives the exit status.
function signals.watch(host)
  local message
  interrupts.source = {
    hold = host.hold_signals,
    is_pending = function()
      return host.pending_signal() ~= nil
    end,
    stop = function(path)
      message = "interrupted; the run is saved in " .. path
      error(message, 0)
    end,
  }

  return function()
    if message then
      io.stdout:flush()
      io.stderr:write("etude: " .. message .. "\n")
      return SIGNALLED + host.pending_signal()
    end
  end
end

return signals
