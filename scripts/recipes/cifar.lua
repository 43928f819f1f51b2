-- Trains a small ResNet from scratch on CIFAR or like images: see docs/recipes/cifar.md.
local SameData = require("parts.same_data")
local etude = require("etude")
local fit = require("parts.fit")
local report = require("parts.report")
local splits = require("parts.splits")
local data, option, T = etude.data, etude.option, etude.data.transforms

local SIDE, WHITENING_IMAGES = 32, 1000
local NORMALIZE = T.Normalize({ 0.4914, 0.4822, 0.4465 }, { 0.247, 0.2435, 0.2616 })

local options = etude.options(splits.with_options({
  data = option.string({ required = true, doc = "CIFAR's binary files, or folders of images." }),
  run_name = option.string({ default = "cifar", doc = "A run of this name is resumed." }),
  runs = option.string({ default = "runs", doc = "The run writes to a folder in this one." }),
  depth = option.integer({ default = 9, doc = "9, 20 or 56." }),
  width = option.integer({ min = 1, doc = "The first channels: 32 at depth 9, or else 16." }),
  whitening = option.boolean({ doc = "A whitening first convolution, which depth 9 has." }),
  duration = option.time({ default = "96000sp" }),
  batch_size = option.integer({ default = 128, min = 1 }),
  lr = option.number({ default = 0.2, above = 0 }),
  weight_decay = option.number({ default = 1e-3, min = 0 }),
  smoothing = option.number({ default = 0.1, min = 0, max = 1, doc = "Of the labels." }),
  precision = option.choice({ choices = { "fp32", "amp_bf16" }, default = "fp32" }),
  interval = option.time({ default = "0.2dur", doc = "How often to evaluate and save." }),
  mistakes = option.integer({ default = 10, min = 0, doc = "How many of the worst to list." }),
}))
local folder = options.runs .. "/" .. options.run_name

---@return etude.ImageDataset train
---@return etude.ImageDataset test
local function open_data()
  if splits.find(options.data, { "data_batch_1.bin", "cifar-10-batches-bin" }) then
    return data.cifar10("train", options.data), data.cifar10("test", options.data)
  elseif splits.find(options.data, { "train.bin", "cifar-100-binary" }) then
    return data.cifar100("train", options.data), data.cifar100("test", options.data)
  end
  return splits.open(options, function(path)
    return data.ImageFolder(path, { skip_bad = options.skip_bad, cache = true })
  end)
end

local train, test = open_data()
test = test:with_transform({ T.Resize(SIDE), T.CenterCrop(SIDE), NORMALIZE })
train = train:with_transform({
  T.Resize(SIDE),
  T.RandomCrop(SIDE, { padding = 2, padding_mode = "reflect" }),
  T.RandomHorizontalFlip(0.5, { alternating = true }),
  NORMALIZE,
})

---@return etude.Tensor?
local function whitening_images()
  if options.whitening == false or options.whitening == nil and options.depth ~= 9 then
    return nil
  end
  local loader = data.Loader(train, { batch_size = WHITENING_IMAGES, shuffle = true })
  for batch in loader:batches() do -- luacheck: ignore 512
    return batch.input
  end
end

local model = etude.models.resnet({
  depth = options.depth,
  width = options.width or (options.depth == 9 and 32 or nil),
  whitening = whitening_images(),
  num_classes = #train:class_counts(),
})
local trainer = etude.Trainer({
  run_name = options.run_name,
  model = model,
  train_dataloader = data.Loader(train, { batch_size = options.batch_size, shuffle = true }),
  eval_dataloader = data.Loader(test, { batch_size = options.batch_size }),
  eval_interval = options.interval,
  optimizers = etude.optim.SGD({
    lr = options.lr,
    momentum = 0.9,
    nesterov = true,
    weight_decay = options.weight_decay,
  }),
  schedulers = etude.schedulers.LinearWithWarmup({ t_warmup = "0.2dur" }),
  max_duration = options.duration,
  precision = options.precision,
  algorithms = { etude.algorithms.LabelSmoothing({ smoothing = options.smoothing }) },
  callbacks = { SameData({ dataset = train }) },
  loggers = { etude.loggers.JSONLines({ filename = folder .. "/metrics.jsonl" }) },
  save_folder = folder .. "/checkpoints",
  save_interval = options.interval,
  save_num_checkpoints_to_keep = 2,
  autoresume = true,
})
print(("%d images to train on, %d to score on"):format(#train, #test))
fit(trainer)

report.classes(model, test, options.mistakes)
etude.save_model(folder .. "/model", model, { dataset = test })
print(("\nmodel: %s/model"):format(folder))
