---What the Trainer needs to know of checkpoints. The rest is loaded only if a run asks for it.
---
---A checkpoint is taken at the checkpoint events and at fit_end. For a signal that comes in an
---evaluation it is taken at eval_before_all, and a fit that resumes from it evaluates first.
local errors = require("etude.errors")
local options = require("etude.checkpoints.options")

local checkpoints = { OPTIONS = options.TRAINER }

---@param callbacks table[]
---@return etude.CheckpointSaver[] savers The one that save_folder made comes first.
local function savers_among(callbacks)
  local savers = {}
  for _, callback in ipairs(callbacks) do
    if callback.adopt_later_files then
      table.insert(savers, callback._is_trainers_own and 1 or #savers + 1, callback)
    end
  end
  return savers
end

---The callbacks that the Trainer's options ask for, to go after the user's.
---@param given table The Trainer's resolved options.
---@return table[]
function checkpoints.callbacks(given)
  if not given.save_folder then
    return {}
  end
  local saver = require("etude.callbacks.checkpoint_saver")(options.for_saver(given))
  saver._is_trainers_own = true
  return { saver }
end

---@param given table
---@param state etude.State
---@return boolean resumed
local function autoresume(given, state)
  local savers = savers_among(state.callbacks)
  if not savers[1] then
    errors.fail("autoresume needs a save_folder, or a CheckpointSaver among the callbacks")
  elseif not given.run_name then
    errors.fail("autoresume needs a run_name, by which the run knows its own checkpoints")
  elseif savers[1].options.weights_only then
    errors.fail("autoresume needs whole checkpoints, but this run saves only weights")
  end
  local loading = require("etude.checkpoints.loading")
  if given.resumes_only_its_launch and not loading.has_saved_in_this_launch(state, savers[1]) then
    return false
  end
  return loading.resume(state, savers, options.for_loader(given))
end

---Resumes the run if it can and may, and otherwise loads load_path if there is one.
---@param given table The Trainer's resolved options.
---@param state etude.State
---@return boolean resumed Whether the checkpoint was the run's own.
function checkpoints.load(given, state)
  if given.autoresume and autoresume(given, state) then
    return true
  elseif given.load_path then
    require("etude.checkpoints.loading").load(state, options.for_loader(given))
  end
  return false
end

return checkpoints
