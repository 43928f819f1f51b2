-- Each method's settings for the shared suites, chosen so that it acts in a run of 4 epochs of 3
-- batches. Besides its options, a case lists the subjects that it suits (see subjects.lua), and has
--   is_neutral     if it leaves a float32 run's bits as they are
--   mixes_samples  if its result depends on where the microbatches are cut
--   is_surgery     if it must be replayed on load
local native = require("etude.native")

local IMAGES, TEXT = { "images", "masks" }, { "gpt", "bert" }
local ANY = { "images", "gpt" }

local SETTINGS = {
  Alibi = {
    suits = TEXT,
    is_surgery = true,
    options = { max_sequence_length = 16, train_sequence_length_scaling = 1 },
    variants = { { suits = { "gpt" }, options = { max_sequence_length = 16 } } },
  },
  AugMix = { suits = { "images" } },
  BlurPool = { suits = { "images" }, is_surgery = true, options = { min_channels = 4 } },
  ChannelsLast = { suits = IMAGES, is_neutral = true },
  ColOut = { suits = IMAGES, variants = { { suits = { "images" }, options = { batch = false } } } },
  CutMix = {
    suits = IMAGES,
    mixes_samples = true,
    variants = { { suits = { "images" }, options = { interpolate_loss = true } } },
  },
  CutOut = { suits = IMAGES },
  EMA = { suits = ANY, options = { half_life = "2ba", ema_start = "0.4dur" } },
  Factorize = {
    suits = ANY,
    is_surgery = true,
    options = { min_channels = 8, min_features = 16, latent_features = 4 },
  },
  FusedLayerNorm = { suits = TEXT, is_surgery = true, is_neutral = true },
  GatedLinearUnits = { suits = { "bert" }, is_surgery = true },
  GhostBatchNorm = { suits = IMAGES, is_surgery = true, options = { ghost_batch_size = 4 } },
  GradientClipping = {
    suits = ANY,
    options = { clipping_type = "norm", clipping_threshold = 0.1 },
  },
  GyroDropout = { suits = ANY, is_surgery = true, options = { p = 0.2, sigma = 4, tau = 2 } },
  LabelSmoothing = { suits = { "images", "masks", "gpt" } },
  LayerFreezing = { suits = ANY, options = { freeze_start = 0.25 } },
  LowPrecisionGroupNorm = { suits = { "images" }, is_neutral = true },
  LowPrecisionLayerNorm = { suits = TEXT, is_neutral = true },
  MixUp = {
    suits = IMAGES,
    mixes_samples = true,
    options = { alpha = 1 },
    variants = { { suits = { "images" }, options = { alpha = 1, interpolate_loss = true } } },
  },
  NoOpModel = { suits = { "images" } },
  ProgressiveResizing = {
    suits = { "images" },
    variants = { { suits = { "masks" }, options = { mode = "crop", resize_targets = true } } },
  },
  RandAugment = { suits = { "images" } },
  SAM = { suits = ANY, options = { rho = 0.5, interval = 2 } },
  SelectiveBackprop = { suits = { "images" }, options = { start = 0.25 } },
  SeqLengthWarmup = {
    suits = TEXT,
    options = { duration = 0.5, min_seq_length = 4, max_seq_length = 16, step_size = 4 },
  },
  SqueezeExcite = {
    suits = IMAGES,
    is_surgery = true,
    options = { min_channels = 8, latent_channels = 4 },
  },
  StochasticDepth = {
    suits = { "images" },
    is_surgery = true,
    options = { target_layer_name = "ResNetBottleneck", drop_rate = 0.5, drop_warmup = 0.25 },
    variants = {
      { options = { target_layer_name = "ResNetBottleneck", stochastic_method = "sample" } },
    },
  },
  SWA = {
    suits = ANY,
    options = { swa_start = "0.4dur", swa_end = "0.8dur", update_interval = "2ba" },
  },
  WeightStandardization = { suits = IMAGES, is_surgery = true },
}

local function new_case(class, settings, variant, number)
  local case = setmetatable({}, { __index = settings })
  case.class_name, case.suits = class.class_name, variant.suits
  case.name = number and ("%s (variant %d)"):format(class.class_name, number) or class.class_name
  function case.make()
    return class(variant.options)
  end
  return case
end

local cases = {}
for _, file in ipairs(native.list_modules("etude.algorithms.")) do
  local class = require("etude.algorithms." .. file)
  local settings = assert(SETTINGS[class.class_name], class.class_name .. " has no case")
  table.insert(cases, new_case(class, settings, settings))
  for number, variant in ipairs(settings.variants or {}) do
    table.insert(cases, new_case(class, settings, variant, number))
  end
end

return cases
