---Shows a download on standard error, if the program around the library has asked for progress.
local defaults = require("etude.trainer.defaults")
local native = require("etude.native")
local settings = require("etude.hub.settings")

local SMALLEST_BYTES = 5e6
local TERMINAL_SECONDS, LOG_SECONDS = 0.1, 10

---@param label string
---@param total integer
---@return { update: fun(held: integer) }? meter Close it to end its line.
return function(label, total)
  local is_wanted = defaults.progress_bar and not settings.is_set("HF_HUB_DISABLE_PROGRESS_BARS")
  if not is_wanted or total < SMALLEST_BYTES then
    return nil
  end
  local columns = defaults.terminal_columns and defaults.terminal_columns()
  local due

  local function update(held)
    local now = native.functions.now()
    if not due or now >= due or held == total then
      due = now + (columns and TERMINAL_SECONDS or LOG_SECONDS)
      local line = ("downloading %3d%% of %.0f MB: %s"):format(
        100 * held // total,
        total / 1e6,
        label
      )
      io.stderr:write(columns and "\r" .. line:sub(1, columns - 1) or line .. "\n")
    end
  end

  local function end_line()
    if columns and due then
      io.stderr:write("\n")
    end
  end
  return setmetatable({ update = update }, { __close = end_line })
end
