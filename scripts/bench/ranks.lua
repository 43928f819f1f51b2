---etude run -n N ranks.lua WORKLOAD SECONDS [STRATEGY [TYPE]]: a step of `etude bench`'s workload, at
---the same global batch on any number of ranks. Prints a line of JSON.
local etude = require("etude")
local workloads = require("etude.cli.workloads")

local WARM_UP_STEPS, LEAST_STEPS = 2, 3

local name, seconds, strategy, reduce_dtype = ...
local workload = assert(workloads[name], "no such workload")
local model, batch = workload.model(etude), workload.batch(etude)
model.train_metrics, model.metrics = {}, {}

local times, total, traffic, last_traffic = {}, 0, {}, {}
local stopwatch = {}

---@param state etude.State
function stopwatch.batch_end(_, state)
  state.loss:item()
  last_traffic, traffic = traffic, etude.dist.traffic()
  if state.timestamp.batch > WARM_UP_STEPS then
    table.insert(times, state.timestamp.batch_wct)
    total = total + times[#times]
  end
  if #times >= LEAST_STEPS and total >= tonumber(seconds) then
    state:stop_training()
  end
end

etude
  .Trainer({
    model = model,
    train_dataloader = etude.data.Loader(etude.data.tensors(batch), { batch_size = #batch.input }),
    optimizers = workload.optimizer(etude),
    max_duration = "1e15ba",
    callbacks = { stopwatch },
    parallelism_config = {
      fsdp = { sharding_strategy = strategy or "NO_SHARD" },
      reduce_dtype = reduce_dtype,
    },
    progress_bar = false,
  })
  :fit()

local status <close> = assert(io.open("/proc/self/status"))
local peak = etude.dist.all_reduce(status:read("a"):match("VmHWM:%s*(%d+)") // 1024, "max")
table.sort(times)
if etude.dist.rank() == 0 then
  local line = '{"step_ms": %.3f, "peak_rss_mb": %d, "all_reduce": %d, "all_gather": %d, '
    .. '"reduce_scatter": %d}'
  print(
    line:format(
      1e3 * times[(#times + 1) // 2],
      peak,
      traffic.all_reduce - last_traffic.all_reduce,
      traffic.all_gather - last_traffic.all_gather,
      traffic.reduce_scatter - last_traffic.reduce_scatter
    )
  )
end
