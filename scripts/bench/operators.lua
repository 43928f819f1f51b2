---etude run operators.lua WORKLOAD: the shares of a step's time, by kind of operator.
---
---A fused launch cannot be timed in parts, so it counts for the first of its kinds in this order.
local etude = require("etude")

local KINDS = {
  { "convolution", "conv" },
  { "attention", "attention" },
  { "matmul", "matmul" },
  { "norm", "_norm" },
  { "loss", "cross_entropy" },
  { "optimizer", "SGD", "Adam", "optimizer" },
  { "other operators", "" },
}
local SECONDS, LEAST_STEPS, MOST_STEPS = 2, 2, 500

local name = ...
local workload = require("models.workloads")[name]

---@param row etude.ProfileRow
---@return string
local function kind_of(row)
  for _, kind in ipairs(row.category == "operator" and KINDS or {}) do
    for index = 2, #kind do
      if row.name:find(kind[index], 1, true) then
        return kind[1]
      end
    end
  end
  return "loop and Lua"
end

local model, batch = workload.model(etude), workload.batch(etude)
model.train_metrics, model.metrics = {}, {}

-- The profiler's schedule starts again with each epoch, so this one has many batches.
local loader = {
  batches = function()
    return function()
      return batch
    end
  end,
}

---@param steps integer
---@return etude.Profile
local function profile_of(steps)
  local profiler = etude.Profiler({ warmup = 2, active = steps, folder = false })
  local trainer = etude.Trainer({
    model = model,
    train_dataloader = loader,
    optimizers = workload.optimizer(etude),
    max_duration = etude.Time(2 + steps, "ba"),
    profiler = profiler,
    progress_bar = false,
  })
  trainer:fit()
  return profiler:summary()
end

local profile = profile_of(LEAST_STEPS)
if profile.seconds < SECONDS then
  profile = profile_of(math.min(math.ceil(LEAST_STEPS * SECONDS / profile.seconds), MOST_STEPS))
end

local shares, parts = {}, {}
for _, row in ipairs(profile.rows) do
  shares[kind_of(row)] = (shares[kind_of(row)] or 0) + row.share
end
for _, kind in ipairs(KINDS) do
  parts[#parts + 1] = ("%s %.0f%%"):format(kind[1], 100 * (shares[kind[1]] or 0))
end
print(
  ("%s: %s, loop and Lua %.0f%%"):format(
    name,
    table.concat(parts, ", "),
    100 * shares["loop and Lua"]
  )
)
