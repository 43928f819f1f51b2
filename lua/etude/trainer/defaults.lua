---What the program around the library has chosen. The library itself prints nothing.
---@class etude.TrainerDefaults
---@field progress_bar boolean
---@field terminal_columns? fun(): integer? The width of standard error, if that is a terminal.
local defaults = { progress_bar = false }

return defaults
