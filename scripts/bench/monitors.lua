---etude run monitors.lua WORKLOAD LOG: what SpeedMonitor, LRMonitor and a File logger cost a step.
---
---The cost is far below the noise between two processes. So two trainers take short turns in one, and
---the result is the median ratio between neighbouring turns.
local etude = require("etude")
local workloads = require("etude.cli.workloads")

local ROUNDS, STEPS_A_TURN = 150, 6

local name, log = ...
local workload = workloads[name]

---@param watched boolean
---@return fun(): number seconds The median step of one more turn.
local function new_runner(watched)
  local times, last_end = {}, nil
  local stopwatch = {}
  function stopwatch.batch_end(_, state)
    state.loss:item()
    local now = etude.now()
    times[#times + 1], last_end = last_end and now - last_end, now
  end

  local batch, callbacks = workload.batch(etude), etude.callbacks
  local rows = batch.input:size(1)
  local model = workload.model(etude)
  model.train_metrics, model.metrics = {}, {}
  local trainer = etude.Trainer({
    model = model,
    train_dataloader = etude.data.Loader(etude.data.tensors(batch), { batch_size = rows }),
    optimizers = workload.optimizer(etude),
    callbacks = watched and { stopwatch, callbacks.SpeedMonitor(), callbacks.LRMonitor() }
      or { stopwatch },
    loggers = watched and { etude.loggers.File({ filename = log }) } or {},
    progress_bar = false,
  })

  return function()
    times, last_end = {}, nil
    trainer:fit({ duration = etude.Time(STEPS_A_TURN, "ba") })
    table.sort(times)
    return times[(#times + 1) // 2]
  end
end

local bare, watched = new_runner(false), new_runner(true)
local ratios = {}
for round = 1, ROUNDS do
  ratios[round] = watched() / bare()
end
table.sort(ratios)
print(("%s with monitors: %+.1f%%"):format(name, 100 * (ratios[ROUNDS // 2] - 1)))
