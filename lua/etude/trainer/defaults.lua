---What the program around the library has chosen. The library itself prints nothing.
---@class etude.TrainerDefaults
---@field progress_bar boolean
---@field terminal_columns? fun(): integer? The width of standard error, if that is a terminal.
---@field dry_run? any Called to make the one listener that a Trainer then has, beside algorithms.
---@field dry_run? fun(): table Makes the one callback of a run that must leave no trace.
local defaults = { progress_bar = false }

return defaults
