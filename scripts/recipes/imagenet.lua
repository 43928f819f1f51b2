-- ResNet-50 and ResNet-101 with Composer's published settings: see docs/recipes/published.md.
local SameData = require("parts.same_data")
local etude = require("etude")
local published = require("parts.published")
local algorithms, data, option, T =
  etude.algorithms, etude.data, etude.option, etude.data.transforms

local options = published.options({ "baseline", "mild", "medium", "hot" }, {
  data = option.string({ required = true, doc = "Holds train/CLASS/ and val/CLASS/." }),
  depth = option.integer({ default = 50, doc = "50 or 101." }),
  skip_bad = option.boolean({ default = false, doc = "Warn of bad files, and go on." }),
})

-- The settings' decay is for this batch size, and follows it in proportion.
local PUBLISHED_BATCH_SIZE = 2048

local SIZES = {
  full = {
    batch_size = 2048,
    lr = 2.048,
    duration = "90ep",
    warmup = "8ep",
    side = 224,
    ema = { half_life = "100ba", update_interval = "20ba" },
  },
  small = {
    batch_size = 16,
    lr = 0.004,
    duration = "20ep",
    warmup = "0.1dur",
    side = 64,
    eval_interval = "0.5dur",
    ema = { half_life = "4ba", update_interval = "1ba" },
  },
}

local LATE_RESIZING = { initial_scale = 0.5, delay_fraction = 0.4, finetune_fraction = 0.2 }

local SETTINGS = {
  baseline = { schedule_ratio = 1, weight_decay = 5e-4 },
  mild = { schedule_ratio = 0.4, weight_decay = 5e-4, smoothing = 0.08, resizing = LATE_RESIZING },
  medium = {
    schedule_ratio = 1.5,
    weight_decay = 5e-4,
    smoothing = 0.1,
    resizing = LATE_RESIZING,
    mixup = { alpha = 0.2 },
    sam = { rho = 0.5, interval = 10 },
  },
  hot = {
    schedule_ratio = 3,
    weight_decay = 3e-4,
    smoothing = 0.13,
    resizing = { initial_scale = 0.6, delay_fraction = 0.2, finetune_fraction = 0.2 },
    mixup = { alpha = 0.25 },
    sam = { rho = 0.5, interval = 5 },
    colout = { p_row = 0.05, p_col = 0.05 },
    randaugment = { depth = 1, severity = 10 },
    stochastic_depth = {
      target_layer_name = "ResNetBottleneck",
      stochastic_method = "sample",
      drop_distribution = "linear",
      drop_rate = 0.1,
    },
  },
}

local size, setting = SIZES[options.size], SETTINGS[options.setting]
local has_methods = options.setting ~= "baseline"
if options.depth ~= 50 and options.depth ~= 101 then
  etude.fail("depth must be 50 or 101, but is %d", options.depth)
elseif options.depth == 101 and has_methods and options.setting ~= "medium" then
  etude.fail("ResNet-101 has only the settings baseline and medium")
end
-- ResNet-101's recipe has the methods, but not the average, the loss and the crops that came later.
local has_later_changes = has_methods and options.depth == 50

---@return etude.Algorithm[]
local function methods()
  local chosen = {}
  local function add(class, given)
    chosen[#chosen + 1] = given and class(given) or nil
  end
  add(algorithms.BlurPool, has_methods and {})
  add(algorithms.ChannelsLast, has_methods and {})
  add(algorithms.EMA, has_later_changes and size.ema)
  add(algorithms.LabelSmoothing, has_methods and { smoothing = setting.smoothing })
  add(algorithms.ProgressiveResizing, setting.resizing)
  add(algorithms.MixUp, setting.mixup)
  add(algorithms.SAM, setting.sam)
  add(algorithms.ColOut, setting.colout)
  add(algorithms.RandAugment, setting.randaugment)
  add(algorithms.StochasticDepth, setting.stochastic_depth)
  return chosen
end

---@param published_side integer For images of 224 pixels.
---@return integer
local function scaled(published_side)
  return published_side * size.side // 224
end

local normalize = T.Normalize({ 0.485, 0.456, 0.406 }, { 0.229, 0.224, 0.225 })
local train_side, eval_side = 224, 256
if has_later_changes then
  train_side, eval_side = 176, 232
end
local train = data.ImageFolder(options.data .. "/train", {
  transform = { T.RandomResizedCrop(scaled(train_side)), T.RandomHorizontalFlip(), normalize },
  skip_bad = options.skip_bad,
})
local validation = data.ImageFolder(options.data .. "/val", {
  transform = { T.Resize(scaled(eval_side)), T.CenterCrop(size.side), normalize },
  skip_bad = options.skip_bad,
})

local initializers = { "kaiming_normal", "bn_uniform" }
if has_later_changes then
  table.insert(initializers, "linear_log_constant_bias")
end
local batch_share = size.batch_size / PUBLISHED_BATCH_SIZE

published.fit("resnet" .. options.depth, options, {
  model = etude.models.resnet({
    depth = options.depth,
    num_classes = #train.classes,
    initializers = initializers,
    loss = has_later_changes and "binary_cross_entropy" or "cross_entropy",
  }),
  algorithms = methods(),
  callbacks = { SameData({ dataset = train }) },
  train_dataloader = published.train_loader(train, options, size.batch_size),
  eval_dataloader = published.eval_loader(validation, options, 64),
  eval_interval = size.eval_interval,
  optimizers = etude.optim.DecoupledSGDW({
    lr = size.lr,
    momentum = 0.875,
    weight_decay = setting.weight_decay * batch_share,
  }),
  schedulers = etude.schedulers.CosineAnnealingWithWarmup({ t_warmup = size.warmup }),
  max_duration = options.duration or size.duration,
  scale_schedule_ratio = options.duration and 1 or setting.schedule_ratio,
})
