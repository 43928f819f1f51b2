-- Fine-tunes a published model on a folder of photos for each class: see docs/recipes/photos.md.
local DataWait = require("parts.data_wait")
local HeadFirst = require("parts.head_first")
local SameData = require("parts.same_data")
local SameStart = require("parts.same_start")
local etude = require("etude")
local fit = require("parts.fit")
local report = require("parts.report")
local splits = require("parts.splits")
local data, metrics, option, T = etude.data, etude.metrics, etude.option, etude.data.transforms

local options = etude.options(splits.with_options({
  data = option.string({ required = true, doc = "A folder with a folder for each class." }),
  model = option.string({ default = "timm/resnet18.a1_in1k", doc = "A hub name, or a folder." }),
  run_name = option.string({ default = "photos", doc = "A run of this name is resumed." }),
  runs = option.string({ default = "runs", doc = "The run writes to a folder in this one." }),
  head_epochs = option.integer({ default = 3, min = 0, doc = "First, for the new head alone." }),
  epochs = option.integer({ default = 5, min = 0, doc = "Then, for the whole model." }),
  patience = option.integer({ default = 2, min = 0, doc = "Stop after more epochs of no gain." }),
  head_lr = option.number({ default = 1e-2, above = 0 }),
  lr = option.number({ default = 5e-4, above = 0, doc = "That of the published weights." }),
  batch_size = option.integer({ default = 32, min = 1 }),
  class_weights = option.boolean({ default = true, doc = "Whether each class weighs the same." }),
  precision = option.choice({ choices = { "fp32", "amp_bf16" }, default = "fp32" }),
  cache = option.number({ default = 1024, min = 0, doc = "MiB of decoded photos to keep." }),
  workers = option.integer({ default = 2, min = 0, doc = "Threads that read photos." }),
  mistakes = option.integer({ default = 10, min = 0, doc = "How many of the worst to list." }),
}))
local folder = options.runs .. "/" .. options.run_name

---@param dataset etude.ImageDataset
---@return number[] weights With which all classes weigh the same in the loss.
local function balancing_weights(dataset)
  local weights = {}
  for place, count in ipairs(dataset:class_counts()) do
    weights[place] = #dataset / #dataset.classes / math.max(count, 1)
  end
  return weights
end

---The model's own Resize comes first, so that the cache keeps small images.
---@param preprocessing table
---@param size integer[]
---@return table
local function augmented(preprocessing, size)
  local own = {}
  for _, step in ipairs(preprocessing.transforms) do
    own[step.name] = step
  end
  return {
    own.Resize or {},
    T.RandomResizedCrop(size, { scale = { 0.35, 1 } }),
    T.RandomHorizontalFlip(0.5, { alternating = true }),
    T.ColorJitter(0.2, 0.2, 0.2),
    own.Normalize or {},
  }
end

---@param dataset etude.ImageDataset
---@param path string
local function write_names(dataset, path)
  local file = assert(io.open(path, "w"))
  for index = 1, #dataset do
    assert(file:write(dataset:name(index), "\n"))
  end
  assert(file:close())
end

local train, validation = splits.open(options, function(path)
  return data.ImageFolder(path, { skip_bad = options.skip_bad, cache = options.cache })
end)
if #train.classes < 2 then
  etude.fail("'%s' needs a folder for each of two classes or more", options.data)
end

local model = etude.models.from_pretrained(options.model, {
  classes = train.classes,
  class_weights = options.class_weights and balancing_weights(train) or nil,
})
if not (model.preprocessing and model.preprocessing.kind == "image") then
  etude.fail("'%s' does not say how it reads images", options.model)
end
model.val_metrics = {
  accuracy = metrics.Accuracy(),
  cross_entropy = metrics.CrossEntropy(),
  mean_recall = metrics.Recall({ average = "macro" }),
}
validation = validation:with_transform(model.preprocessing)
local sample = validation:get(1).input
train = train:with_transform(augmented(model.preprocessing, { sample:size(2), sample:size(3) }))

local is_new = {}
for _, name in ipairs(model.loaded.new) do
  is_new[name] = true
end

---@param name string
---@return boolean
local function is_in_head(name)
  return is_new[name] == true
end

---The full rate while the head trains alone; then half an epoch of warm-up, under a cosine to 0.
---@param state etude.State
---@return number
local function schedule(state)
  local thawed_for = (state.timestamp.batch + 1) / state.train_dataloader_len - options.head_epochs
  if thawed_for <= 0 then
    return 1
  end
  return math.min(2 * thawed_for, 1) * (1 + math.cos(math.pi * thawed_for / options.epochs)) / 2
end

---Not before the head's last epoch, or patience could run out with the rest still frozen.
---@param state etude.State
---@param event string
---@return boolean
local function is_time_to_score(state, event)
  return event == "epoch_end" and state.timestamp.epoch >= options.head_epochs
end

local best = { epoch = 0, mean_recall = -1 }

---@param state etude.State
function best:eval_end(state)
  local mean_recall = state.eval_metrics.eval.mean_recall
  if mean_recall > self.mean_recall then
    self.epoch, self.mean_recall = state.timestamp.epoch, mean_recall
  end
end

local batches = { batch_size = options.batch_size, num_workers = options.workers }
local validation_loader = data.Loader(validation, batches)
batches.shuffle = true

local trainer = etude.Trainer({
  run_name = options.run_name,
  model = model,
  train_dataloader = data.Loader(train, batches),
  eval_dataloader = validation_loader,
  eval_interval = is_time_to_score,
  optimizers = etude.optim.AdamW({
    lr = options.lr,
    groups = { { match = is_in_head, lr = options.head_lr } },
  }),
  schedulers = schedule,
  max_duration = options.head_epochs + options.epochs,
  precision = options.precision,
  algorithms = { HeadFirst({ epochs = options.head_epochs, is_new = is_in_head }) },
  callbacks = {
    SameData({ dataset = train }),
    SameStart({ source = options.model }),
    DataWait(),
    best,
    etude.callbacks.LRMonitor(),
    etude.callbacks.EarlyStopper({ monitor = "mean_recall", patience = options.patience }),
  },
  loggers = { etude.loggers.JSONLines({ filename = folder .. "/metrics.jsonl" }) },
  save_folder = folder .. "/checkpoints",
  save_num_checkpoints_to_keep = 2,
  save_best_metric = "mean_recall",
  autoresume = true,
})
local head = table.concat(model.loaded.new, ", ")
print(("%d tensors from %s; new: %s"):format(#model.loaded.loaded, options.model, head))
print(("%d photos to train on, %d to score on"):format(#train, #validation))
fit(trainer)

local best_path = folder .. "/checkpoints/best-rank0.safetensors"
etude.Trainer({ model = model, load_path = best_path, load_weights_only = true }):close()
print(("best epoch: %d of %d"):format(best.epoch, trainer.state.timestamp.epoch))
report.classes(model, validation, options.mistakes)

etude.save_model(folder .. "/model", model)
etude.export(folder .. "/model.onnx", model, { format = "onnx" })
etude.dist.on_rank_zero(function()
  write_names(validation, folder .. "/held_out.txt")
end)
print(("\nmodel: %s/model and %s/model.onnx"):format(folder, folder))
