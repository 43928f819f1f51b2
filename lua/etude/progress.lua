---Shows a download on standard error, if the program around the library has asked for progress.
local defaults = require("etude.trainer.defaults")
local native = require("etude.native")

local SMALLEST_BYTES = 5e6
local TERMINAL_SECONDS, LOG_SECONDS = 0.1, 10

---@param label string
---@param total integer
---@param deed? string In place of "downloading".
---@return { update: fun(held: integer) }? meter Close it to end its line.
return function(label, total, deed)
  if not defaults.progress_bar or total < SMALLEST_BYTES then
    return nil
  end
  local columns = defaults.terminal_columns and defaults.terminal_columns()
  local due

  local function update(held)
    local now = native.functions.now()
    if not due or now >= due or held == total then
      due = now + (columns and TERMINAL_SECONDS or LOG_SECONDS)
      local line = ("%s %3d%% of %.0f MB: %s"):format(
        deed or "downloading",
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
