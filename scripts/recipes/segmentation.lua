-- Fine-tunes DeepLabv3+ on pairs of images and masks: see docs/recipes/segmentation.md.
local SameData = require("parts.same_data")
local SameStart = require("parts.same_start")
local etude = require("etude")
local fit = require("parts.fit")
local report = require("parts.report")
local splits = require("parts.splits")
local data, option, T = etude.data, etude.option, etude.data.transforms

-- Those of the paper, for its crops and an output stride of 16.
local DILATIONS, DILATIONS_CROP = { 6, 12, 18 }, 512

local options = etude.options(splits.with_options({
  data = option.string({ required = true, doc = "A folder with the folders images and masks." }),
  classes = option.list({ doc = "The names of the masks' values, from 0." }),
  ignore_index = option.integer({ min = 0, doc = "The value of unlabelled pixels." }),
  mask_suffix = option.string({ doc = "What a mask's name adds to its image's." }),
  size = option.integer({ min = 1, doc = "Resize each image's short side to this first." }),
  crop = option.integer({ default = 128, min = 32, doc = "The side of the squares to train on." }),
  backbone = option.string({
    default = "timm/resnet50.a1_in1k",
    doc = "A ResNet's name or folder.",
  }),
  head_width = option.integer({ default = 128, min = 1 }),
  run_name = option.string({ default = "segmentation", doc = "A run of this name is resumed." }),
  runs = option.string({ default = "runs", doc = "The run writes to a folder in this one." }),
  duration = option.time({ default = "8ep" }),
  batch_size = option.integer({ default = 6, min = 2, doc = "The head's batch norm needs two." }),
  head_lr = option.number({ default = 5e-3, above = 0 }),
  lr = option.number({ default = 1e-3, above = 0, doc = "That of the backbone." }),
  precision = option.choice({ choices = { "fp32", "amp_bf16" }, default = "fp32" }),
  interval = option.time({ default = "0.34dur", doc = "How often to evaluate and save." }),
  cache = option.number({ default = 1024, min = 0, doc = "MiB of decoded images to keep." }),
  workers = option.integer({ default = 2, min = 0, doc = "Threads that read images." }),
  mistakes = option.integer({ default = 10, min = 0, doc = "How many worst images to list." }),
}))
local folder = options.runs .. "/" .. options.run_name

for place, name in ipairs(options.classes or {}) do
  options.classes[place] = tostring(name) -- a list's numbers arrive as numbers
end

---Without names, the largest value in any mask tells.
---@param ... etude.ImageDataset
---@return integer
local function count_classes(...)
  local count = 0
  for _, dataset in ipairs({ ... }) do
    count = math.max(count, #dataset:class_counts())
  end
  return count
end

---Wider ones would reach only padding in training, and meet real pixels first in evaluation.
---@param crop integer
---@return integer[]
local function dilations_for(crop)
  local dilations = {}
  for place, dilation in ipairs(DILATIONS) do
    dilations[place] = math.ceil(dilation * crop / DILATIONS_CROP)
  end
  return dilations
end

local train, validation = splits.open(options, function(path)
  return data.ImagePairs(path .. "/images", path .. "/masks", {
    classes = options.classes,
    ignore_index = options.ignore_index,
    mask_suffix = options.mask_suffix,
    skip_bad = options.skip_bad,
    cache = options.cache,
  })
end)
local class_count = options.classes and #options.classes or count_classes(train, validation)

local backbone = etude.models.from_pretrained(options.backbone)
local model = etude.models.deeplab({
  backbone = backbone,
  num_classes = class_count,
  output_stride = 16,
  head_width = options.head_width,
  dilations = dilations_for(options.crop),
})

local resize, normalize = options.size and T.Resize(options.size) or {}, {}
for _, step in ipairs(backbone.preprocessing and backbone.preprocessing.transforms or {}) do
  normalize = step.name == "Normalize" and step or normalize
end
validation = validation:with_transform({ resize, normalize })
train = train:with_transform({
  resize,
  T.RandomScale({ 0.75, 1.5 }),
  T.RandomCrop(options.crop),
  T.RandomHorizontalFlip(),
  T.ColorJitter(0.2, 0.2, 0.2),
  normalize,
})

local trainer = etude.Trainer({
  run_name = options.run_name,
  model = model,
  train_dataloader = data.Loader(train, {
    batch_size = options.batch_size,
    shuffle = true,
    drop_last = true,
    num_workers = options.workers,
  }),
  eval_dataloader = data.Loader(validation, { batch_size = 1, num_workers = options.workers }),
  eval_interval = options.interval,
  optimizers = etude.optim.AdamW({
    lr = options.lr,
    groups = { { match = "^head%.", lr = options.head_lr } },
  }),
  schedulers = etude.schedulers.CosineAnnealingWithWarmup({ t_warmup = "0.1dur" }),
  max_duration = options.duration,
  precision = options.precision,
  parallelism_config = { sync_batch_norm = true }, -- a rank's share of the batch is small
  callbacks = { SameData({ dataset = train }), SameStart({ source = options.backbone }) },
  loggers = { etude.loggers.JSONLines({ filename = folder .. "/metrics.jsonl" }) },
  save_folder = folder .. "/checkpoints",
  save_interval = options.interval,
  save_num_checkpoints_to_keep = 2,
  autoresume = true,
})
print(
  ("%d classes; %d images to train on, %d to score on"):format(class_count, #train, #validation)
)
fit(trainer)

report.masks(model, validation, options.mistakes)
etude.save_model(folder .. "/model", model, { dataset = validation })
print(("\nmodel: %s/model"):format(folder))
