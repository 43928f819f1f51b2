-- Trains a diffusion model on Fashion-MNIST, and draws a grid of new clothes with it.
local etude = require("etude")
local callbacks, data, loggers, option = etude.callbacks, etude.data, etude.loggers, etude.option

local CLASSES = 10

local options = etude.options({
  run_name = option.string({ default = "diffusion", doc = "A run of this name is resumed." }),
  runs = option.string({ default = "runs", doc = "The run writes to a folder in this one." }),
  data = option.string({ doc = "A folder with Fashion-MNIST's files, in place of the usual." }),
  duration = option.time({ default = "2ep" }),
  batch_size = option.integer({ default = 32, min = 1 }),
  grad_accum = option.integer({ default = 2, min = 1, doc = "The pieces that a batch is run in." }),
  lr = option.number({ default = 3e-3, above = 0 }),
  width = option.integer({ default = 16, min = 4, doc = "The U-Net's channels at full size." }),
  precision = option.choice({ choices = { "fp32", "amp_bf16" }, default = "fp32" }),
  interval = option.time({ default = "0.2dur", doc = "How often to evaluate, sample and save." }),
  eval_batches = option.integer({ default = 8, min = 1, doc = "Each has 128 test images." }),
  sample_steps = option.integer({ default = 50, min = 1, max = 1000 }),
  rows = option.integer({ default = 8, min = 1, doc = "The last grid's samples of each class." }),
})
local folder = options.runs .. "/" .. options.run_name

---Samples of each class in turn. The seed is fixed, so successive ones show the model's progress.
---@param model etude.models.Diffusion
---@param rows integer
---@return etude.Tensor
local function sample_each_class(model, rows)
  local labels = etude.arange(rows * CLASSES) % CLASSES
  return model:sample(#labels, { labels = labels, steps = options.sample_steps, eta = 1, seed = 0 })
end

local LogSamples = etude.callback("LogSamples", { interval = option.interval({ required = true }) })

---@param state etude.State
---@param logger etude.Logger
function LogSamples:batch_end(state, logger)
  if self.options.interval:is_due(state) then
    local model = state.model --[[@as etude.models.Diffusion]]
    logger:log_images(sample_each_class(model, 1), { name = "samples" })
  end
end

local model = etude.models.diffusion({ width = options.width, num_classes = CLASSES })
local train = data.fashion_mnist("train", options.data)
local test = data.fashion_mnist("test", options.data)

local trainer = etude.Trainer({
  run_name = options.run_name,
  model = model,
  train_dataloader = data.Loader(train, { batch_size = options.batch_size, shuffle = true }),
  eval_dataloader = data.Loader(test, { batch_size = 128 }),
  eval_interval = options.interval,
  eval_subset_num_batches = options.eval_batches,
  optimizers = etude.optim.AdamW({ lr = options.lr, betas = { 0.9, 0.95 } }),
  schedulers = etude.schedulers.CosineAnnealingWithWarmup({ t_warmup = "0.03dur" }),
  max_duration = options.duration,
  grad_accum = options.grad_accum,
  precision = options.precision,
  loggers = {
    loggers.File({ filename = folder .. "/log.txt" }),
    loggers.WandB({ project = "diffusion", init_kwargs = { dir = folder } }),
  },
  callbacks = {
    callbacks.LRMonitor(),
    callbacks.SpeedMonitor({ window_size = 50 }),
    callbacks.CheckpointSaver({
      folder = folder .. "/checkpoints",
      save_interval = options.interval,
      num_checkpoints_to_keep = 2,
    }),
    LogSamples({ interval = options.interval }),
  },
  autoresume = true,
})
trainer:fit()
trainer:close()

local grid = folder .. "/samples.png"
etude.save_image(sample_each_class(model, options.rows), grid, { columns = CLASSES })
print(("loss on test images: %.4f"):format(trainer.state.eval_metrics.eval.loss))
print("samples: " .. grid)
