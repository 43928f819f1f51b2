---Lets a run that saves checkpoints answer SIGTERM and Ctrl-C with one more.
local interrupts = require("etude.checkpoints.interrupts")
local ranks = require("etude.cli.ranks")

local signals = {}

local SIGNALLED, SIGTERM = 128, 15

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
      io.stderr:write(ranks.is_first() and "etude: " .. message .. "\n" or "")
      return SIGNALLED + (host.pending_signal() or SIGTERM) -- which another rank may have got
    end
  end
end

return signals
