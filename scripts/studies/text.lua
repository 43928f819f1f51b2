-- The recipe of docs/studies/text.md: a small GPT-2 on the bytes of one text file.
local etude = require("etude")
local algorithms, data, option = etude.algorithms, etude.data, etude.option

local CONTEXT = 64
local BYTES = 256
local BETAS = { 0.9, 0.99 }
local WEIGHT_DECAY = 0.1

---What `recipe` chooses. An option that is given goes before these.
---@type table<string, table<string, any>>
local TUNED = {
  baseline = {
    optimizer = "adamw",
    lr = 0.005,
    batch_size = 12,
    warmup = 0.15,
    positions = "learned",
    norm = "layer",
    activation = "gelu",
    qk_norm = false,
  },
  fast = {
    optimizer = "muon",
    lr = 0.01,
    batch_size = 24,
    warmup = 0.02,
    positions = "rotary",
    norm = "rms",
    activation = "squared_relu",
    qk_norm = true,
  },
}

local options = etude.options({
  data = option.string({ required = true, doc = "The text file." }),
  recipe = option.choice({
    choices = { "baseline", "fast" },
    default = "baseline",
    doc = "Gives the tuned values of the options that differ between the two.",
  }),
  duration = option.time({ default = "2048000tok" }),
  batch_size = option.integer({ min = 1, doc = "Rows of 64 bytes." }),
  optimizer = option.choice({ choices = { "adamw", "muon" } }),
  lr = option.number({ above = 0, doc = "AdamW's peak rate, also for what Muon leaves to it." }),
  muon_lr = option.number({ default = 0.012, above = 0, doc = "Muon's peak rate." }),
  warmup = option.number({
    above = 0,
    max = 0.5,
    doc = "The share of the run in which rates rise.",
  }),
  decay = option.choice({
    choices = { "linear", "cosine", "late" },
    default = "late",
    doc = "How rates fall to 0; late is linear, in the second half alone.",
  }),
  dropout = option.number({ default = 0, min = 0, below = 1 }),
  init_std = option.number({ default = 0.08, above = 0, doc = "Of the initial weights." }),
  positions = option.choice({ choices = { "learned", "rotary" } }),
  norm = option.choice({ choices = { "layer", "rms" } }),
  activation = option.choice({ choices = { "gelu", "squared_relu" } }),
  qk_norm = option.boolean(),
  zero_init = option.boolean({ default = false, doc = "Start each block as the identity." }),
  epoch_batches = option.integer({ min = 1, doc = "Ends epochs early, for LayerFreezing." }),
  methods = option.list({ default = {}, doc = "Algorithms to add, as in EMA,SAM." }),
})
for name, value in pairs(TUNED[options.recipe]) do
  if options[name] == nil then
    options[name] = value
  end
end

---The settings with which each algorithm was tried.
---@type table<string, table>
local METHODS = {
  Alibi = { max_sequence_length = CONTEXT, train_sequence_length_scaling = 1 },
  SeqLengthWarmup = {
    min_seq_length = 16,
    step_size = 16,
    max_seq_length = CONTEXT,
    truncate = false,
  },
  EMA = { half_life = "10ba" },
  SWA = { swa_start = "0.9dur", swa_end = "1dur", update_interval = "5ba" },
  LayerFreezing = {},
  LabelSmoothing = { smoothing = 0.01 },
  SAM = { interval = 10 },
}

---@return etude.Algorithm[]
local function new_algorithms()
  local list = { algorithms.GradientClipping({ clipping_type = "norm", clipping_threshold = 1 }) }
  for _, name in ipairs(options.methods) do
    if not METHODS[name] then
      etude.fail("methods: the study has no settings for '%s'", name)
    end
    list[#list + 1] = algorithms[name](METHODS[name])
  end
  return list
end

---@param _ string
---@param parameter etude.Tensor
---@return boolean
local function is_vector(_, parameter)
  return parameter:dim() == 1
end

---@return etude.Optimizer
local function new_optimizer()
  local groups = { { match = is_vector, weight_decay = 0 } }
  if options.optimizer == "muon" then
    return etude.optim.Muon({
      lr = options.muon_lr,
      adamw_lr = options.lr,
      momentum = BETAS[1],
      adamw_betas = BETAS,
      weight_decay = WEIGHT_DECAY,
      groups = groups,
    })
  end
  return etude.optim.AdamW({
    lr = options.lr,
    betas = BETAS,
    weight_decay = WEIGHT_DECAY,
    groups = groups,
  })
end

---@param state etude.State
---@return number
local function late_decay(state)
  local elapsed = state:elapsed_duration()
  return math.min(elapsed / options.warmup, 1, 2 * (1 - elapsed))
end

local warmup = { t_warmup = options.warmup .. "dur" }
local SCHEDULES = {
  linear = etude.schedulers.LinearWithWarmup(warmup),
  cosine = etude.schedulers.CosineAnnealingWithWarmup(warmup),
  late = late_decay,
}

local text = data.Text(options.data, { tokenizer = etude.Tokenizer.bytes(), length = CONTEXT })
local train, held_out = text:split(0.9)
local validation, test = held_out:split(0.5)

---@param label string
---@param dataset etude.Dataset
---@return etude.Evaluator
local function new_evaluator(label, dataset)
  return etude.Evaluator({ label = label, dataloader = data.Loader(dataset, { batch_size = 32 }) })
end

local trainer = etude.Trainer({
  model = etude.models.gpt2({
    vocab_size = BYTES,
    n_positions = CONTEXT,
    n_layer = 4,
    n_embd = 64,
    n_head = 4,
    dropout = options.dropout,
    initializer_range = options.init_std,
    positions = options.positions,
    norm = options.norm,
    activation = options.activation,
    qk_norm = options.qk_norm,
    zero_init_projections = options.zero_init,
  }),
  train_dataloader = data.Loader(
    train,
    { batch_size = options.batch_size, shuffle = true, drop_last = true }
  ),
  train_subset_num_batches = options.epoch_batches,
  eval_dataloader = { new_evaluator("validation", validation), new_evaluator("test", test) },
  eval_interval = "1dur",
  optimizers = new_optimizer(),
  schedulers = SCHEDULES[options.decay],
  algorithms = new_algorithms(),
  max_duration = options.duration,
})
trainer:fit()

for _, label in ipairs({ "validation", "test" }) do
  local quality = trainer.state.eval_metrics[label].language_cross_entropy
  print(("%s: %.4f nats a byte"):format(label, quality))
end
