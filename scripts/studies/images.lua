-- The image study's recipe, on Fashion-MNIST: see docs/studies/images.md.
local etude = require("etude")
local data, option, T = etude.data, etude.option, etude.data.transforms

local SIDE, WIDTH, NORM_MOMENTUM = 28, 8, 0.1
local TRAINING_SHARE, WHITENING_IMAGES = 5 / 6, 256
local NORMALIZE = T.Normalize(0.286, 0.353)

local BASELINE = {
  optimizer = "adamw",
  lr = 0.01,
  adamw_lr = 0.01,
  momentum = 0.9,
  weight_decay = 0.05,
  warmup = 0.2,
  decay = "linear",
  batch_size = 64,
  whitening = false,
  alternating = false,
  methods = {},
  initial_scale = 0.6,
}

---What differs from the baseline.
local FAST = setmetatable({
  optimizer = "muon",
  lr = 0.05,
  weight_decay = 0.01,
  warmup = 0.05,
  whitening = true,
  methods = { "BlurPool", "LabelSmoothing", "EMA" },
}, { __index = BASELINE })

local given = etude.options({
  fast = option.boolean({ default = false, doc = "Start from the fast recipe's settings." }),
  samples = option.integer({ default = 150000, min = 1, doc = "The full length of both sides." }),
  optimizer = option.choice({ choices = { "sgd", "adamw", "muon" } }),
  lr = option.number({ above = 0 }),
  adamw_lr = option.number({ above = 0, doc = "Under Muon, the rate of the head and the norms." }),
  momentum = option.number({ above = 0, below = 1, doc = "Of SGD and of Muon." }),
  weight_decay = option.number({ min = 0 }),
  warmup = option.number({ min = 0, max = 1, doc = "A share of the run." }),
  decay = option.choice({ choices = { "linear", "cosine" } }),
  batch_size = option.integer({ min = 2 }),
  whitening = option.boolean({ doc = "A whitening first convolution." }),
  alternating = option.boolean({ doc = "Flips alternate between epochs." }),
  methods = option.list({ doc = "Names of algorithms." }),
  initial_scale = option.number({ above = 0, max = 1, doc = "Of ProgressiveResizing." }),
  evaluate = option.list({ default = { "validation", "test" }, doc = "The splits to score." }),
})
local settings = setmetatable(given, { __index = given.fast and FAST or BASELINE })

local CANDIDATES = {
  BlurPool = {},
  CutOut = { length = 0.3 },
  EMA = { half_life = "10ba", ema_start = "0.8dur" },
  GhostBatchNorm = { ghost_batch_size = 32 },
  LabelSmoothing = { smoothing = 0.1 },
  LayerFreezing = { freeze_start = 0.5 },
  MixUp = { alpha = 0.2 },
  ProgressiveResizing = {
    initial_scale = settings.initial_scale,
    delay_fraction = 0.3,
    finetune_fraction = 0.4,
  },
  SAM = { interval = 10 },
  SelectiveBackprop = {
    sample_loss = function(logits, batch)
      return etude.cross_entropy(logits, batch.target, { reduction = "none" })
    end,
  },
  SqueezeExcite = { min_channels = 32, latent_channels = 0.25 },
  StochasticDepth = { target_layer_name = "ResNetBasicBlock" },
}

local labelled = data.fashion_mnist("train", { transform = NORMALIZE }) --[[@as etude.ImageDataset]]
local train, validation = labelled:split(TRAINING_SHARE)
train = train:with_transform({
  T.RandomCrop(SIDE, { padding = 2 }),
  T.RandomHorizontalFlip(0.5, { alternating = settings.alternating }),
  NORMALIZE,
})

---@return etude.Tensor?
local function whitening_images()
  local loader = data.Loader(train, { batch_size = WHITENING_IMAGES, shuffle = true })
  for batch in loader:batches() do -- luacheck: ignore 512
    return batch.input
  end
end

---@return etude.Model
local function make_model()
  local model = etude.models.resnet({
    depth = 9,
    width = WIDTH,
    channels = 1,
    whitening = settings.whitening and whitening_images(),
  })
  -- ResNet-9's own statistics are nearly those of the last batch, which is noisy at this batch size.
  for _, module in ipairs(model:modules()) do
    if module.running_mean then
      module.momentum = NORM_MOMENTUM
    end
  end
  return model
end

---@return etude.Optimizer
local function make_optimizer()
  local chosen = { lr = settings.lr, weight_decay = settings.weight_decay }
  if settings.optimizer == "adamw" then
    return etude.optim.AdamW(chosen)
  end
  chosen.momentum, chosen.nesterov = settings.momentum, true
  if settings.optimizer == "sgd" then
    return etude.optim.SGD(chosen)
  end
  chosen.adamw_lr = settings.adamw_lr
  return etude.optim.Muon(chosen)
end

---@return etude.Algorithm[]
local function make_algorithms()
  local algorithms = {}
  for _, name in ipairs(settings.methods) do
    if not CANDIDATES[name] then
      etude.fail("methods: '%s' is not one of this study's candidates", name)
    end
    table.insert(algorithms, etude.algorithms[name](CANDIDATES[name]))
  end
  return algorithms
end

---@return etude.Evaluator[]
local function make_evaluators()
  local evaluators = {}
  for _, label in ipairs(settings.evaluate) do
    if label ~= "validation" and label ~= "test" then
      etude.fail("evaluate: '%s' is neither 'validation' nor 'test'", label)
    end
    local split = validation ---@type etude.Dataset
    if label == "test" then
      split = data.fashion_mnist("test", { transform = NORMALIZE })
    end
    local loader = data.Loader(split, { batch_size = 100, num_workers = 0 })
    table.insert(evaluators, etude.Evaluator({ label = label, dataloader = loader }))
  end
  return evaluators
end

local schedulers = {
  linear = etude.schedulers.LinearWithWarmup,
  cosine = etude.schedulers.CosineAnnealingWithWarmup,
}
local trainer = etude.Trainer({
  model = make_model(),
  train_dataloader = data.Loader(train, {
    batch_size = settings.batch_size,
    shuffle = true,
    drop_last = true,
    num_workers = 0,
  }),
  eval_dataloader = make_evaluators(),
  eval_interval = "1dur",
  optimizers = make_optimizer(),
  schedulers = schedulers[settings.decay]({ t_warmup = settings.warmup .. "dur" }),
  max_duration = (settings.samples // settings.batch_size) .. "ba",
  algorithms = make_algorithms(),
})
trainer:fit()

for _, label in ipairs(settings.evaluate) do
  print(("%s accuracy %.4f"):format(label, trainer.state.eval_metrics[label].accuracy))
end
