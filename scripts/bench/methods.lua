---etude run methods.lua [rounds=N] [side=N] [rows=N] [precision=P]: what the methods that cut work
---save of a ResNet-50 step.
---
---The variants take turns in one process, so they share any drift in the machine's speed. Each figure
---is the median, over the rounds, of a ratio to the plain step of the same round. A dropped block keeps
---its shortcut, so with all of them dropped the stem and four projections are left.
local etude = require("etude")
local algorithms, functional, option = etude.algorithms, etude.functional, etude.option

local options = etude.options({
  rounds = option.integer({ default = 5, min = 1, doc = "Timed steps of each variant." }),
  side = option.integer({ default = 224, min = 64, doc = "Of the full images." }),
  rows = option.integer({ default = 8, min = 2, doc = "Images in a batch." }),
  precision = option.choice({ choices = { "fp32", "amp_bf16" }, default = "fp32" }),
})

local CLASSES = 1000

---The first step makes the optimizer's state, so the second has another plan.
local WARM_UP_STEPS = 2

---@param share number
---@return fun(model: etude.Module)
local function freezing(share)
  return function(model)
    functional.freeze_layers(model, 1, { freeze_level = share })
  end
end

---@param rate number
---@return etude.Algorithm
local function dropping(rate)
  return algorithms.StochasticDepth({
    target_layer_name = "ResNetBottleneck",
    drop_distribution = "uniform",
    drop_rate = rate,
  })
end

---Drops the same blocks at each step, so that the rounds time the same work.
---@param model etude.Module
local function drop_every_other_block(model)
  local count = 0
  for _, module in ipairs(model:modules()) do
    if etude.surgery.has(module, "StochasticDepth") then
      ---@cast module any
      module.drop_rate, count = count % 2, count + 1
    end
  end
end

---@class bench.Variant
---@field name string
---@field method? etude.Algorithm
---@field prepare? fun(model: etude.Module)

---@type bench.Variant[]
local VARIANTS = {
  { name = "plain" },
  {
    name = "half resolution",
    method = algorithms.ProgressiveResizing({ delay_fraction = 1, finetune_fraction = 0 }),
  },
  { name = "first half frozen", prepare = freezing(0.5) },
  { name = "all but the head frozen", prepare = freezing(1) },
  { name = "every other block dropped", method = dropping(0), prepare = drop_every_other_block },
  { name = "all blocks dropped", method = dropping(1) },
}

local samples = etude.data.tensors({
  input = etude.randn({ options.rows, 3, options.side, options.side }),
  target = etude.randint(0, CLASSES, { options.rows }),
})

---@alias bench.Seconds { step: number, backward: number }

---Waiting for the loss parts the forward pass from the backward one, in all variants alike.
---@param seconds bench.Seconds Gets those of each step.
---@return table callback
local function new_stopwatch(seconds)
  local function now()
    etude.synchronize()
    return etude.now()
  end
  local step_start, backward_start
  return {
    before_dataloader = function()
      step_start = now()
    end,
    before_backward = function()
      backward_start = now()
    end,
    after_backward = function()
      seconds.backward = now() - backward_start
    end,
    batch_end = function()
      seconds.step = now() - step_start
    end,
  }
end

---@param variant bench.Variant
---@return fun(): bench.Seconds take_step
local function new_runner(variant)
  local seconds = { step = 0, backward = 0 }
  local model = etude.models.resnet({ depth = 50, num_classes = CLASSES })
  model.train_metrics = {}
  local trainer = etude.Trainer({
    model = model,
    train_dataloader = etude.data.Loader(samples, { batch_size = options.rows }),
    optimizers = etude.optim.SGD({ lr = 1e-4, momentum = 0.9, weight_decay = 5e-4 }),
    algorithms = variant.method,
    callbacks = { new_stopwatch(seconds) },
    precision = options.precision,
    progress_bar = false,
  })
  if variant.prepare then
    variant.prepare(model)
  end
  trainer:fit({ duration = etude.Time(WARM_UP_STEPS, "ba") })

  return function()
    trainer:fit({ duration = "1ba" })
    return seconds
  end
end

---@param values number[]
---@return number
local function median(values)
  table.sort(values)
  return (values[(#values + 1) // 2] + values[#values // 2 + 1]) / 2
end

local runners, speed_ups, backward_shares = {}, {}, {}
for index, variant in ipairs(VARIANTS) do
  runners[index], speed_ups[index], backward_shares[index] = new_runner(variant), {}, {}
end

for round = 1, options.rounds do
  local plain = runners[1]()
  for index = 2, #runners do
    local seconds = runners[index]()
    speed_ups[index][round] = plain.step / seconds.step
    backward_shares[index][round] = seconds.backward / plain.backward
  end
end

local heading = "ResNet-50, %d images of %d pixels, %s; against the plain step:"
print(heading:format(options.rows, options.side, options.precision))
for index = 2, #VARIANTS do
  local line = "%-26s step %5.2fx as fast, backward %5.1f%% as long"
  print(
    line:format(
      VARIANTS[index].name,
      median(speed_ups[index]),
      100 * median(backward_shares[index])
    )
  )
end
