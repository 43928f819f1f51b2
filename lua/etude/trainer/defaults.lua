---What the program around the library has chosen. The library itself prints nothing.
---@class etude.TrainerDefaults
---@field progress_bar boolean
---@field launch? string Marks the checkpoints of a command that restarts after a failure.
---@field is_restart? boolean Each run with a save_folder goes on from a checkpoint with that mark.
---@field terminal_columns? fun(): integer? The width of standard error, if that is a terminal.
---@field dry_run? any Called to make the one listener that a Trainer then has, beside algorithms.
---@field trial? fun(options: table) Edits each Trainer's resolved options, for a run of a comparison.
local defaults = { progress_bar = false }

return defaults
