local BestMetric = require("etude.checkpoints.best")
local Folder = require("etude.checkpoints.folder")
local address = require("etude.store.address")
local class = require("etude.class")
local defaults = require("etude.trainer.defaults")
local errors = require("etude.errors")
local etude = require("etude")
local evaluated = require("etude.checkpoints.evaluated")
local exchange = require("etude.dist.exchange")
local file = require("etude.checkpoints.file")
local ignore = require("etude.checkpoints.ignore")
local interrupts = require("etude.checkpoints.interrupts")
local names = require("etude.checkpoints.names")
local option = require("etude.option")
local options = require("etude.checkpoints.options")
local together = require("etude.checkpoints.together")

---Saves the run at an interval, when it is the best so far, when it is interrupted, and at its end.
---The state is copied at once and written in the background.
---@class etude.CheckpointSaver: etude.Listener
---@field _folder? etude.CheckpointFolder Open during a fit.
---@field _best? etude.BestMetric
---@field _before_eval? { entry: etude.FolderEntry, snapshot?: etude.Snapshot }
---@field _is_trainers_own? boolean
---@overload fun(options?: table): etude.CheckpointSaver
local CheckpointSaver = etude.callback("CheckpointSaver", options.SAVER)

---@param given table
local function check_names(given)
  local filename, matcher = given.filename, names.matcher(given.filename, "run")
  names.fill(given.folder, names.of_run("run"))
  if ("/" .. filename .. "/"):find("/%.?%.?/") then
    errors.fail("CheckpointSaver: the filename '%s' must name a file inside the folder", filename)
  end
  for _, link in ipairs({ given.latest_filename, given.best_filename }) do
    if link and names.fill(link, names.of_run("run")):find(matcher) then
      errors.fail("CheckpointSaver: the link '%s' would replace a checkpoint", link)
    end
  end
  if given.best_metric and not (filename:find("{batch[:}]") or filename:find("{sample[:}]")) then
    errors.fail("CheckpointSaver: to keep the best, the filename needs {batch} or {sample}")
  end
end

function CheckpointSaver:setup()
  local given = self.options
  check_names(given)
  self._interval =
    option.check(self.class_name, "save_interval", option.interval(), given.save_interval)
  self._best = given.best_metric and BestMetric(given.best_metric, given.best_mode)
end

---@param state etude.State
---@return etude.CheckpointFolder
function CheckpointSaver:open_folder(state)
  local is_remote = address.is_remote(self.options.folder)
  local open = is_remote and require("etude.checkpoints.remote_folder") or Folder
  open = exchange.is_rank_zero() and open or together.Followed
  return open(self.options, state.run_name, self._best)
end

---A run that resumes by itself is the author of files dated after its clock.
function CheckpointSaver:adopt_later_files()
  self._owns_later_files = true
end

---@param state etude.State
---@return etude.CheckpointSaver[]
local function savers_of(state)
  local savers = {}
  for _, callback in ipairs(state.callbacks) do
    savers[#savers + 1] = class.is_instance(callback, CheckpointSaver) and callback or nil
  end
  return savers
end

---@param state etude.State
function CheckpointSaver:fit_start(state)
  self:close()
  if self._best then
    self._best:check(state)
  end
  local folder, batch = self:open_folder(state), state.timestamp.batch
  local conflict = not self.options.overwrite
    and folder:find_conflict(batch, self._owns_later_files)
  if conflict then
    folder:close()
    errors.fail(
      "%s is there already, and this run could write over it. To go on from it, set autoresume "
        .. "and keep the run_name; to replace it, set save_overwrite; or choose another folder",
      folder:path_of(conflict)
    )
  elseif not self._owns_later_files then
    folder:disown_after(batch)
  end
  self._folder = folder

  -- The last saver answers interrupts for all, so that each has its say before the run stops.
  local savers = savers_of(state)
  self._interrupts = savers[#savers] == self and interrupts.source or nil
  if self._interrupts then
    self._interrupts.hold(true)
  end
end

---Waits for the write in progress.
---@param logger etude.Logger
---@return string? path
function CheckpointSaver:_finish(logger)
  local name = self._folder:finish()
  local path = name and self._folder:path_of(name)
  if path and not address.is_remote(path) then
    logger:upload_file(path, name)
  end
  return path
end

---@param state etude.State
---@return table
function CheckpointSaver:_root(state)
  local given, root = self.options, state:state_dict()
  if given.weights_only then
    local weights = evaluated.weights(root, state.model)
    root = { model = weights, surgery = root.surgery, metadata = root.metadata }
  end
  if given.ignore_keys then
    root = ignore.without(root, given.ignore_keys, self._has_taken)
  end
  self._has_taken = true
  return root
end

---@param state etude.State
---@param score? number
---@return { entry: etude.FolderEntry, snapshot?: etude.Snapshot }
function CheckpointSaver:_take(state, score)
  local given, timestamp = self.options, state.timestamp
  local name = names.fill(given.filename, names.of_moment(state.run_name, timestamp))
  local summary = {
    run_name = state.run_name,
    epoch = timestamp.epoch,
    batch = timestamp.batch,
    sequence = self._folder.sequence + 1,
    weights_only = given.weights_only,
    metric = score and self._best.name,
    score = score,
    launch = defaults.launch,
  }
  local is_sharded, snapshot = state.sharding_strategy ~= "NO_SHARD", nil
  if is_sharded or exchange.is_rank_zero() then
    local take = is_sharded and together.snapshot or file.snapshot
    local path, is_buffer = self._folder:path_of(name), file.buffers_of(state.model)
    snapshot = take(path, self:_root(state), summary, is_buffer)
  end
  return { entry = { name = name, summary = summary }, snapshot = snapshot }
end

---A second save of one batch replaces the first, so it keeps that one's score.
---@param state etude.State
---@return number?
function CheckpointSaver:_score(state)
  if not self._best then
    return nil
  end
  local last = self._folder.own[#self._folder.own]
  local is_repeat = last
    and last.summary.batch == state.timestamp.batch
    and last.summary.metric == self._best.name
  return self._best:score(state) or is_repeat and last.summary.score or nil
end

---@param state etude.State
---@param logger etude.Logger
function CheckpointSaver:_save(state, logger)
  self:_finish(logger)
  local taken = self._before_eval or self:_take(state, self:_score(state))
  self._before_eval, self._is_due = nil, false
  if taken.snapshot then
    self._folder:write(taken.entry, taken.snapshot)
  end
end

---@param source? etude.InterruptSource
---@return boolean # On any rank.
local function is_interrupted(source)
  return exchange.any("a look for signals", source and source.is_pending())
end

---@param state etude.State
---@param logger etude.Logger
function CheckpointSaver:_stop(state, logger)
  local source, path = assert(self._interrupts), nil
  for _, saver in ipairs(savers_of(state)) do
    saver:_save(state, logger)
    path = saver:_finish(logger)
    saver:close()
  end
  source.stop(exchange.broadcast("the last checkpoint", path) --[[@as string]])
end

---@param state etude.State
---@return boolean
function CheckpointSaver:_is_best_so_far(state)
  local score = self._best and self._best:score(state)
  if not score or not exchange.is_rank_zero() then
    return false
  end
  local best, writing = self._folder:best_entry(), self._folder.writing
  return self._best:beats(score, best and best.summary.score)
    and self._best:beats(score, writing and writing.entry.summary.score)
end

---@param state etude.State
---@param logger etude.Logger
function CheckpointSaver:batch_checkpoint(state, logger)
  local writing = self._folder.writing
  if writing and writing.writer:is_settled() then
    self:_finish(logger)
  end

  -- The last save is left to fit_end, so that a run whose clock has run out has nothing left to do.
  local is_due = self._interval:is_due(state) or self._is_due or self:_is_best_so_far(state)
  self._is_due = exchange.any("the decision to save", is_due)
  local asked = is_interrupted(self._interrupts)
  if asked and state:elapsed_duration() < 1 then
    self:_stop(state, logger)
  elseif self._is_due and state:elapsed_duration() < 1 then
    self:_save(state, logger)
  end
end

CheckpointSaver.epoch_checkpoint = CheckpointSaver.batch_checkpoint
CheckpointSaver.iteration_checkpoint = CheckpointSaver.batch_checkpoint

function CheckpointSaver:eval_after_all()
  local snapshot = self._before_eval and self._before_eval.snapshot
  self._before_eval = nil
  if snapshot then
    snapshot:close()
  end
end

---Within an evaluation the state cannot be saved: it is half done, and a method may have swapped the
---weights. So a copy is taken first, to be written if an interrupt comes.
---@param state etude.State
function CheckpointSaver:eval_before_all(state)
  if interrupts.source then
    self._before_eval = self:_take(state, self:_score(state))
  end
end

---@param state etude.State
---@param logger etude.Logger
function CheckpointSaver:eval_batch_end(state, logger)
  if self._before_eval and is_interrupted(self._interrupts) then
    self:_stop(state, logger)
  end
end

---@param state etude.State
function CheckpointSaver:eval_end(state)
  if self._best then
    self._best:note_evaluation(state)
  end
end

---@param state etude.State
---@param logger etude.Logger
function CheckpointSaver:fit_end(state, logger)
  local source = self._interrupts
  self:_save(state, logger)
  local path = self:_finish(logger)
  self:close()
  path = exchange.broadcast("the last checkpoint", path)
  if is_interrupted(source) then
    assert(source).stop(path --[[@as string]])
  end
end

function CheckpointSaver:close()
  self:eval_after_all()
  if self._folder then
    self._folder:close()
  end
  if self._interrupts then
    self._interrupts.hold(false)
  end
  self._folder, self._interrupts = nil, nil
end

return CheckpointSaver
