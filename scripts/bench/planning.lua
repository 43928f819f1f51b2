---etude run planning.lua [WORKLOAD [PRECISION [STEPS]]]: what planning costs a run through 100
---sequence lengths.
---
---Each length gets STEPS steps. The default, 1, is the worst case, as no plan is used twice.
local etude = require("etude")
local workloads = require("etude.cli.workloads")

local LENGTHS = 100
local MIB = 2 ^ 20

local name, precision, steps = ...
name, precision, steps = name or "gpt-small", precision or "fp32", math.tointeger(steps or 1)
local workload = workloads[name]
local batch = workload.batch(etude)
local rise = batch.input:size(2) // LENGTHS

---@return number
local function peak_resident_bytes()
  local status <close> = assert(io.open("/proc/self/status"))
  return 1024 * tonumber(status:read("a"):match("VmHWM:%s*(%d+)"))
end

local trainer = etude.Trainer({
  model = workload.model(etude),
  train_dataloader = etude.data.Loader(etude.data.tensors(batch), { batch_size = #batch.input }),
  optimizers = workload.optimizer(etude),
  algorithms = etude.algorithms.SeqLengthWarmup({
    duration = 1,
    min_seq_length = rise,
    max_seq_length = rise * LENGTHS,
    step_size = rise,
  }),
  max_duration = etude.Time(LENGTHS * steps, "ba"),
  precision = precision,
  progress_bar = false,
})

etude.synchronize()
local before, cpu_start, start = etude.stats(), os.clock(), etude.now()
trainer:fit()
local after, cpu_seconds, seconds = etude.stats(), os.clock() - cpu_start, etude.now() - start
local planning = after.planning_seconds - before.planning_seconds

print(
  ("%s, %s, lengths %d to %d, %d steps each"):format(name, precision, rise, rise * LENGTHS, steps)
)
print(
  ("plans:    %d built, %d kept"):format(after.plans_built - before.plans_built, after.plans_cached)
)
print(("planning: %.3f s"):format(planning))
print(("          %.2f%% of %.1f s of CPU time"):format(100 * planning / cpu_seconds, cpu_seconds))
print(("          %.2f%% of %.1f s on the clock"):format(100 * planning / seconds, seconds))
print(
  ("tensors:  %.0f MiB"):format((after.arena_bytes + after.pool_bytes + after.spare_bytes) / MIB)
)
print(("process:  %.0f MiB at most"):format(peak_resident_bytes() / MIB))
