---`etude run --dry-run`: trains a few real batches of the first fit, and says what the whole of it
---would take.
local Trainer = require("etude.trainer")
local etude = require("etude")
local failure = require("etude.cli.failure")
local forecast = require("etude.cli.forecast")
local tree = require("etude.checkpoints.tree")

local dry_run = {}

---The first batches of a pass also build its plans.
local WARM_UP = 2

---After those, a pass is timed for this long, but over no fewer and no more batches than these.
local SECONDS, FEWEST, MOST = 1, 3, 50

---The Trainer's one callback. It measures each pass, and cuts it short.
---@class etude.cli.Probe: etude.Listener
---@field workload? etude.Workload Once the fit has been called.
---@field measured etude.cli.Measurements
---@field evaluation etude.cli.Sample The one that is running.
local Probe = etude.callback("DryRun")

---@param sample etude.cli.Sample
---@param timestamp etude.Timestamp Of the pass, after a batch.
---@return boolean is_enough
local function add_batch(sample, timestamp)
  sample.batches, sample.samples, sample.tokens = timestamp.batch, timestamp.sample, timestamp.token
  if sample.batches <= WARM_UP then
    sample.warm_up_seconds, sample.batch_seconds = timestamp.total_wct, timestamp.batch_wct
    return false
  end
  local timed, seconds = sample.batches - WARM_UP, timestamp.total_wct - sample.warm_up_seconds
  sample.batch_seconds = seconds / timed
  return timed >= MOST or timed >= FEWEST and seconds >= SECONDS
end

---The pool keeps the blocks that it is given back, so what it holds after a batch is its peak.
function Probe:note_memory()
  local stats, measured = etude.stats(), self.measured
  measured.arena_bytes = math.max(measured.arena_bytes, stats.arena_bytes)
  measured.pool_bytes = math.max(measured.pool_bytes, stats.pool_bytes + stats.spare_bytes)
end

---@param state etude.State
function Probe:fit_start(state)
  self.measured = {
    max_duration = state.max_duration,
    iteration_length = assert(self.workload).options.iteration_length,
    training = { batches = 0, batch_seconds = 0, length = state.train_dataloader_len },
    evaluations = {},
    arena_bytes = 0,
    pool_bytes = 0,
  }
end

---@param state etude.State
function Probe:batch_end(state)
  self:note_memory()
  if add_batch(self.measured.training, state.timestamp) then
    state:stop_training()
  end
end

---@param state etude.State
function Probe:epoch_end(state)
  local training = self.measured.training
  training.length = training.length or state.previous_timestamp.batch_in_epoch
end

---@param state etude.State
function Probe:eval_start(state)
  self.evaluation = { batches = 0, batch_seconds = 0, length = state.dataloader_len }
  if self.workload then
    self.evaluation.interval = self.workload.pass.interval
    self.measured.evaluations[state.dataloader_label] = self.evaluation
  end
end

---@param state etude.State
function Probe:eval_batch_end(state)
  if self.workload then
    self:note_memory()
    if add_batch(self.evaluation, state.eval_timestamp) then
      self.workload.pass.limit, self.evaluation.was_cut = self.evaluation.batches, true
    end
  end
end

function Probe:eval_end()
  if self.workload and not self.evaluation.was_cut then
    self.evaluation.length = self.evaluation.batches
  end
end

---An interval that is a function may not have fallen due.
---@param trainer etude.Trainer
---@param measured etude.cli.Measurements
local function evaluate_the_rest(trainer, measured)
  for _, evaluator in ipairs(trainer.state.evaluators) do
    if not measured.evaluations[evaluator.label] then
      trainer:eval({ eval_dataloader = evaluator })
    end
  end
end

---@param state etude.State
---@return integer
local function checkpoint_bytes(state)
  local json, named = tree.encode(state:state_dict())
  local bytes = #json
  for _, entry in ipairs(named) do
    local bits = tonumber(entry.tensor:dtype():match("%d+$")) or 8
    bytes = bytes + entry.tensor:numel() * bits // 8
  end
  return bytes
end

---Makes the first fit of any Trainer print the forecast and end the process. An error would not do
---for that: a recipe could catch it, and go on to save a model that was never trained.
---@param host etude.cli.Host
local function prepare(host)
  local fit = Trainer.fit
  require("etude.trainer.defaults").dry_run = Probe

  ---@diagnostic disable-next-line: duplicate-set-field
  function Trainer.fit(trainer, options)
    local probe = type(trainer) == "table" and trainer.state and trainer.state.callbacks[1]
    if not probe then
      return fit(trainer, options) -- which explains the mistake
    end
    probe.workload = trainer._workload
    fit(trainer, options)
    evaluate_the_rest(trainer, probe.measured)

    probe.measured.process_bytes = host.peak_memory_bytes()
    -- A run that never saves may hold what a checkpoint cannot.
    local can_be_saved, bytes = pcall(checkpoint_bytes, trainer.state)
    probe.measured.checkpoint_bytes = can_be_saved and bytes or nil
    if
      not (io.stdout:write(forecast(trainer.state.model, probe.measured)) and io.stdout:flush())
    then
      failure.fail("could not write to standard output")
    end
    os.exit(true, true)
  end
end

---@param recipe function
---@param arguments string[]
---@param host etude.cli.Host
function dry_run.run(recipe, arguments, host)
  prepare(host)
  recipe(table.unpack(arguments))
  failure.fail("--dry-run has nothing to show: the recipe ran to its end without completing a fit")
end

return dry_run
