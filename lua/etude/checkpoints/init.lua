---What the Trainer needs to know of checkpoints. The rest is loaded only if a run asks for it.
---
---A checkpoint is taken at batch_checkpoint, epoch_checkpoint and fit_end. For a signal that comes
---in an evaluation it is the one taken at eval_before_all, so a fit that resumes from it must first
---run the evaluations that were due.
local errors = require("etude.errors")
local options = require("etude.checkpoints.options")

local checkpoints = { OPTIONS = options.TRAINER }

---@param callbacks table[]
---@return etude.CheckpointSaver?
local function first_saver(callbacks)
  for _, callback in ipairs(callbacks) do
    if callback.class_name == "CheckpointSaver" then
      return callback
    end
  end
end

---The callbacks that the Trainer's options ask for, to go after the user's.
---@param given table The Trainer's resolved options.
---@return table[]
function checkpoints.callbacks(given)
  if given.save_folder then
    return { require("etude.callbacks.checkpoint_saver")(options.for_saver(given)) }
  elseif given.autoresume and not first_saver(given.callbacks) then
    errors.fail("autoresume needs a save_folder, or a CheckpointSaver among the callbacks")
  end
  return {}
end

---Resumes the run if it can and may, and otherwise loads load_path if there is one.
---@param given table The Trainer's resolved options.
---@param state etude.State
---@return boolean resumed Whether the checkpoint was the run's own.
function checkpoints.load(given, state)
  if not (given.autoresume or given.load_path) then
    return false
  end
  local loading = require("etude.checkpoints.loading")
  if given.autoresume and loading.resume(state, given.load_strict_model_weights) then
    return true
  end
  if given.load_path then
    loading.load(state, options.for_loader(given))
  end
  return false
end

return checkpoints
