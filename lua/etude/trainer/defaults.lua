---What the program around the library has chosen. The library itself prints nothing.
---@class etude.TrainerDefaults
---@field progress_bar boolean
---@field autoresume boolean For each run that has a save_folder, since it has been restarted.
---@field terminal_columns? fun(): integer? The width of standard error, if that is a terminal.
---@field dry_run? any Called to make the one listener that a Trainer then has, beside algorithms.
---@field trial? fun(options: table) Edits each Trainer's resolved options, for a run of a comparison.
local defaults = { progress_bar = false, autoresume = false }

return defaults
