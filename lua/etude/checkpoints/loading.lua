---Puts checkpoints into a run.
local address = require("etude.store.address")
local defaults = require("etude.trainer.defaults")
local errors = require("etude.errors")
local evaluated = require("etude.checkpoints.evaluated")
local exchange = require("etude.dist.exchange")
local file = require("etude.checkpoints.file")
local ignore = require("etude.checkpoints.ignore")
local names = require("etude.checkpoints.names")
local replaying = require("etude.checkpoints.replaying")
local tables = require("etude.tables")

local loading = {}

---For each run that has resumed, the names of the weights that it got back.
---@type table<etude.State, table<string, boolean>>
local resumed_weights = setmetatable({}, { __mode = "k" })

---A sharded run may have no room for all of the optimizers' state.
---@param state etude.State
---@return etude.TensorChoice
local function all_tensors(state)
  return function(name)
    return state.sharding_strategy ~= "NO_SHARD" and name:find("^optimizers/") and "sharded" or true
  end
end

---@param name string
---@return boolean
local function is_weight(name)
  return name:find("^model/") ~= nil or evaluated.is_tensor_of(name)
end

---Runs one part of a load, and names the file if that fails.
---@param path string
---@param action function
---@param ... any
local function attempt(path, action, ...)
  local done, problem = pcall(action, ...)
  if not done then
    errors.fail("cannot load %s: %s", address.shown(path), errors.cause(problem))
  end
end

---Comes first, since it decides which weights the model has.
---@param state etude.State
---@param path string
---@param root table Its record is taken out.
---@param options table Those of LoadCheckpoint.
local function replay_surgery(state, path, root, options)
  attempt(path, replaying.apply, state.model, root.surgery, options.exclude_algorithms)
  root.surgery = nil
end

---A weight that is ignored on purpose keeps its value, and is not missing for a strict load.
---@param root table
---@param keys etude.IgnoreKeys
---@param own table<string, etude.Tensor>
---@return table
local function without_ignored(root, keys, own)
  local is_function = type(keys) == "function"
  local saved = root.model or {}
  local offered = tables.merge(root, { model = is_function and saved or tables.merge(own, saved) })
  local left = ignore.without(offered, keys)
  for name, tensor in pairs(left.model and own or {}) do
    if offered.model[name] and not left.model[name] then
      left.model[name] = tensor
    elseif not is_function and not saved[name] then
      left.model[name] = nil
    end
  end
  return left
end

---In a run that has resumed, this adds only the weights that its own checkpoint lacks.
---@param state etude.State
---@param options table Those of LoadCheckpoint, and from a host `opened`, in place of a file.
function loading.load(state, options)
  local path = options.opened and options.load_path
    or address.as_path(names.fill_known(options.load_path, names.of_run(state.run_name)))
  local resumed = resumed_weights[state]
  local weights_only = options.load_weights_only or resumed ~= nil
  local wanted = weights_only and is_weight or all_tensors(state)
  local found, damage = file.read(path, wanted, options.opened)
  if not found then
    return errors.fail("%s", damage)
  end

  local root = found.root
  replay_surgery(state, path, root, options)
  local own = state.model:state_dict()
  weights_only = weights_only or not found.summary or found.summary.weights_only
  if weights_only and not options.training_weights then
    root.model = evaluated.weights(root, state.model)
  end
  if options.ignore_keys then
    root = without_ignored(root, options.ignore_keys, own)
  end
  for name in pairs(root.model and resumed or {}) do
    root.model[name] = own[name]
  end
  if weights_only then
    root = { model = root.model, metadata = root.metadata }
  end
  local how = { weights_only = weights_only, strict = options.strict_model_weights }
  attempt(path, state.load_state_dict, state, root, how)
end

---@param folder etude.CheckpointFolder
---@param wanted etude.TensorChoice
---@return table? root That of the newest checkpoint that is whole.
---@return string? path
local function read_newest(folder, wanted)
  for _, name in ipairs(tables.sorted_keys(folder.damaged)) do
    folder:set_aside(name, folder.damaged[name])
  end
  for _, entry in ipairs(folder.foreign) do
    local _, damage = file.read(folder:path_of(entry.name), file.no_tensors)
    if damage then
      folder:set_aside(entry.name, damage)
    end
  end

  for index = #folder.own, 1, -1 do
    local path = folder:path_of(folder.own[index].name)
    local found, damage = file.read(path, wanted)
    if found and found.summary.weights_only then
      errors.fail("autoresume: %s holds only weights; load it with load_path", path)
    elseif found then
      return found.root, path
    end
    folder:set_aside(table.remove(folder.own).name, damage --[[@as string]])
  end
end

---Rank 0 chooses for all. What it has found whole, no other may go on without.
---@param folder etude.CheckpointFolder
---@param wanted etude.TensorChoice
---@return table? root
---@return string? path
local function read_rank_zeros_newest(folder, wanted)
  local root, own = read_newest(folder, wanted)
  local path = exchange.broadcast("autoresume", own)
  if path and not root then
    local found, damage = file.read(path, wanted)
    root = found and found.root or errors.fail("%s", damage)
  end
  return root, path
end

---@param state etude.State
---@param saver etude.CheckpointSaver
---@param options table Those of LoadCheckpoint.
---@return string? path Of the checkpoint that it has loaded.
---@return boolean? found_damage
local function resume_from(state, saver, options)
  local folder <close> = saver:open_folder(state)
  local root, path = read_rank_zeros_newest(folder, all_tensors(state))
  if not root then
    return nil, folder.has_set_aside
  end

  ---@cast path string
  replay_surgery(state, path, root, options)
  local saved = {}
  for name in pairs(root.model or {}) do
    saved[name] = true
  end
  local left_out = saver.options.ignore_keys
  if left_out then
    local own = state.model:state_dict()
    local kept = ignore.without(state:state_dict(), left_out, true).model or {}
    for name, tensor in pairs(root.model and own or {}) do
      root.model[name] = root.model[name] or not kept[name] and tensor or nil
    end
  end
  attempt(path, state.load_state_dict, state, root, { strict = options.strict_model_weights })
  resumed_weights[state] = saved
  folder:tidy()
  return path, folder.has_set_aside
end

---A restart must not take up an older run of the same name, which its first try has left alone.
---@param state etude.State
---@param saver etude.CheckpointSaver
---@return boolean
function loading.has_saved_in_this_launch(state, saver)
  local folder <close> = saver:open_folder(state)
  local newest = folder.own[#folder.own]
  return exchange.any("a restart", newest and newest.summary.launch == defaults.launch)
end

---Goes on from the run's newest whole checkpoint, if it has one. The other savers' folders are
---tried before it starts again, since it would then replace their files.
---@param state etude.State
---@param savers etude.CheckpointSaver[] The first is the one to resume from.
---@param options table Those of LoadCheckpoint.
---@return boolean resumed
function loading.resume(state, savers, options)
  for _, saver in ipairs(savers) do
    saver:adopt_later_files()
  end
  local any_damage
  for index, saver in ipairs(savers) do
    if index == 1 or not (saver.options.weights_only or saver.options.ignore_keys) then
      local path, found_damage = resume_from(state, saver, options)
      any_damage = any_damage or found_damage
      if path and (any_damage or index > 1) and exchange.is_rank_zero() then
        errors.warn("autoresume: the run goes on from %s", path)
      end
      if path then
        return true
      end
    end
  end
  if any_damage then
    errors.warn("autoresume: no checkpoint of '%s' is whole, so it starts again", state.run_name)
  end
  return false
end

return loading
