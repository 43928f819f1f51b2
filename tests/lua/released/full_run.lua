-- A run with surgery, stateful methods and callbacks, and every logger that writes a file. It works in
-- the current folder, so that its files hold no other path.
--
-- Usage: etude run full_run.lua [sharded] [BATCH_TO_FAIL_AFTER]
local etude = require("etude")

local algorithms, callbacks, loggers, nn =
  etude.algorithms, etude.callbacks, etude.loggers, etude.nn
local is_sharded, fail_after = arg[1] == "sharded", tonumber(arg[#arg])

local samples = etude.data.tensors({
  input = (etude.arange(0, 8 * 36):float() * 0.7):sin():reshape({ 8, 1, 6, 6 }),
  target = etude.tensor({ 0, 1, 0, 1, 1, 0, 1, 0 }, "int64"),
})
local layers = nn.Sequential({
  nn.Conv2d(1, 2, 3, { bias = false }),
  nn.BatchNorm2d(2),
  nn.MaxPool2d(2),
  nn.Flatten(),
  nn.Linear(8, 2),
})

local function fail(_, state)
  if fail_after then
    os.execute("sleep 0.3") -- for a save in the background to end
  end
  assert(state.timestamp.batch ~= fail_after, "planned failure")
end

local trainer <close> = etude.Trainer({
  run_name = "run",
  model = etude.Classifier(layers),
  train_dataloader = etude.data.Loader(samples, { batch_size = 4, shuffle = true }),
  eval_dataloader = etude.data.Loader(samples, { batch_size = 8 }),
  optimizers = etude.optim.AdamW({ lr = 0.01 }),
  schedulers = etude.schedulers.CosineAnnealing(),
  algorithms = { algorithms.BlurPool(), algorithms.EMA({ half_life = "2ba" }) },
  callbacks = {
    callbacks.EarlyStopper({ monitor = "accuracy", dataloader_label = "eval", patience = "9ep" }),
    callbacks.SpeedMonitor(),
    { batch_end = fail },
  },
  loggers = not is_sharded and {
    loggers.CSV(),
    loggers.File(),
    loggers.JSONLines(),
    loggers.Tensorboard(),
    loggers.WandB(),
  } or nil,
  parallelism_config = is_sharded and { fsdp = { min_num_params = 2 }, sync_batch_norm = true }
    or nil,
  max_duration = "6ba",
  save_folder = "saves",
  save_interval = "3ba",
  save_latest_filename = false,
  autoresume = true,
  progress_bar = false,
})
local first_batch = trainer.state.timestamp.batch
trainer:fit()

local weights = trainer.state.model:state_dict()
if etude.dist.rank() == 0 then
  etude.save(weights, "final.safetensors")
  print("from batch " .. first_batch)
end
