-- DeepLabv3+ with Composer's published settings: see docs/recipes/published.md.
local SameData = require("parts.same_data")
local etude = require("etude")
local published = require("parts.published")
local algorithms, data, option, T =
  etude.algorithms, etude.data, etude.option, etude.data.transforms
local optim, schedulers = etude.optim, etude.schedulers

local options = published.options({ "plain", "optimised", "mild", "medium", "hot" }, {
  data = option.string({ required = true, doc = "The folder ADEChallengeData2016, or CamVid's." }),
  layout = option.choice({ choices = { "ade20k", "camvid" }, default = "ade20k" }),
  backbone = option.string({ doc = "A ResNet's name or folder, in place of the size's own." }),
  skip_bad = option.boolean({ default = false, doc = "Warn of bad files, and go on." }),
})

local MEAN, STD, MEAN_COLOUR = { 0.485, 0.456, 0.406 }, { 0.229, 0.224, 0.225 }, { 124, 116, 104 }

local LAYOUTS = {
  ade20k = {
    train = { "images/training", "annotations/training" },
    validation = { "images/validation", "annotations/validation" },
    classes = 150,
    ignore_index = 0,
  },
  camvid = {
    train = { "train/images", "train/masks" },
    validation = { "val/images", "val/masks" },
    classes = 11,
    ignore_index = 11,
  },
}

local SIZES = {
  full = { side = 512, model = {} },
  small = {
    side = 96,
    model = { output_stride = 16, head_width = 64, dilations = { 1, 2, 3 } },
    backbone = "timm/resnet18.a1_in1k",
    batch_size = 8,
    epoch_share = 1 / 16,
    ema = { half_life = "4ba" },
  },
}

local PLAIN = { backbone = "timm/resnet101.tv_in1k", batch_size = 16, lr = 0.01, decay = 5e-4 }
local OPTIMISED =
  { backbone = "timm/resnet101.tv2_in1k", batch_size = 128, lr = 0.08, decay = 5e-5 }
local SPARSE_EMA = { half_life = "1000ba", update_interval = "10ba" }

local SETTINGS = {
  plain = { epochs = 127, schedule = schedulers.Polynomial({ power = 0.9, alpha_f = 0.01 }) },
  optimised = { epochs = 128, schedule = schedulers.CosineAnnealing() },
  mild = { epochs = 25, ema = SPARSE_EMA },
  medium = {
    epochs = 90,
    ema = SPARSE_EMA,
    sam = { rho = 0.3, interval = 2 },
    mixup = { alpha = 0.2 },
  },
  hot = {
    epochs = 256,
    schedule = schedulers.CosineAnnealing(),
    ema = { half_life = "2000ba", update_interval = "1ba" },
    sam = { rho = 0.3, interval = 1 },
    mixup = { alpha = 0.5 },
  },
}

local layout, size, setting =
  LAYOUTS[options.layout], SIZES[options.size], SETTINGS[options.setting]
local is_plain = options.setting == "plain"
local base = is_plain and PLAIN or OPTIMISED

---@return etude.Algorithm[]
local function methods()
  local chosen = {}
  if setting.ema then
    chosen = { algorithms.ChannelsLast(), algorithms.EMA(size.ema or setting.ema) }
  end
  if setting.sam then
    table.insert(chosen, algorithms.SAM(setting.sam))
    table.insert(chosen, algorithms.MixUp(setting.mixup))
  end
  return chosen
end

---ADE20k gives 0 to the background, which is ignored, and counts its classes from 1.
---@param image etude.Tensor
---@param mask etude.Tensor
---@return etude.Tensor
---@return etude.Tensor
local function count_from_zero(image, mask)
  return image, etude.where(mask:gt(0), mask - 1, mask)
end

---@param folders string[] Those of the images and the masks.
---@param steps table[]
---@return etude.ImageDataset
local function open(folders, steps)
  table.insert(steps, T.Normalize(MEAN, STD))
  if layout.ignore_index == 0 then
    table.insert(steps, count_from_zero)
  end
  return data.ImagePairs(options.data .. "/" .. folders[1], options.data .. "/" .. folders[2], {
    transform = steps,
    ignore_index = layout.ignore_index,
    skip_bad = options.skip_bad,
  })
end

local square = { size.side, size.side }
local train = open(layout.train, {
  T.RandomScale({ 0.5, 2 }, { base_size = square }),
  T.RandomCrop(square, { max_class_share = 0.75, pad_if_needed = false }),
  T.RandomHorizontalFlip(),
  T.ColorJitter(32 / 255, 0.5, 0.5, 18 / 255),
  T.PadToSize(square, { fill = MEAN_COLOUR }),
})
local validation = open(layout.validation, { T.Resize(square) })
-- A data set with a function cannot describe itself, though this one changes only the masks.
local preprocessing = { kind = "image", transforms = { T.Resize(square), T.Normalize(MEAN, STD) } }

local model_options = size.model
model_options.backbone =
  etude.models.from_pretrained(options.backbone or size.backbone or base.backbone)
model_options.num_classes = layout.classes
if setting.ema then
  model_options.cross_entropy_weight, model_options.dice_weight = 0.375, 1.125
end
local optimizer = is_plain and optim.SGD or optim.DecoupledSGDW

published.fit("deeplab", options, {
  model = etude.models.deeplab(model_options),
  algorithms = methods(),
  callbacks = { SameData({ dataset = train }) },
  train_dataloader = published.train_loader(train, options, size.batch_size or base.batch_size),
  eval_dataloader = published.eval_loader(validation, options, 8),
  optimizers = optimizer({ lr = base.lr, momentum = 0.9, weight_decay = base.decay }),
  schedulers = setting.schedule,
  max_duration = options.duration or math.ceil(setting.epochs * (size.epoch_share or 1)),
  -- The plain setting's batch norm spans its whole batch, and the others' one device's share.
  device_train_microbatch_size = PLAIN.batch_size,
}, preprocessing)
