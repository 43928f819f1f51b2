-- Trains with everything that holds memory, files or threads, and prints what the process holds, as
-- "batch KiB descriptors threads", at even times.
local etude = require("etude")
local native = require("etude.native")
local proc = require("etude.monitoring.proc")

local callbacks, data, loggers = etude.callbacks, etude.data, etude.loggers
local nn, option, T = etude.nn, etude.option, etude.data.transforms
local options = etude.options({
  remote = option.string({ required = true }),
  tracking_uri = option.string({ required = true }),
  seconds = option.integer({ required = true }),
  leak = option.boolean({ default = false, doc = "Plants a leak of memory, files and threads." }),
})

local READINGS = 120

local function count_entries(folder)
  return #require("etude.tables").sorted_keys(native.folder_entries(folder))
end

local Gauge = etude.callback("Gauge")
local readings, leaked = 0, {}
function Gauge.batch_end(_, state)
  if state.timestamp.total_wct < options.seconds * readings / READINGS then
    return
  end
  readings = readings + 1
  if options.leak then
    local reader = data.Loader(state.dataloader.dataset, { batch_size = 1, num_workers = 1 })
    local next_batch, batches = reader:batches()
    table.insert(
      leaked,
      { io.tmpfile(), ("x"):rep(1 << 20), batches, next_batch, next_batch(batches) }
    )
  end
  local kibibytes = proc.size(proc.read("self/status"), "VmRSS") // 1024
  local descriptors, threads = count_entries("/proc/self/fd"), count_entries("/proc/self/task")
  print(("%d %d %d %d"):format(state.timestamp.batch, kibibytes, descriptors, threads))
end

-- The cache holds a third of the shards, so that it evicts and fetches all the time.
local function loader(split, transform)
  local dataset = data.Streaming({
    remote = options.remote,
    split = split,
    cache = "shards",
    cache_limit = "320kb",
    lanes = 2,
    window = 2,
    columns = { input = "image", target = "label" },
    transform = transform,
  })
  return data.Loader(dataset, { batch_size = 24, shuffle = split == "train", num_workers = 2 })
end

local layers = nn.Sequential({
  nn.Conv2d(3, 32, 3),
  nn.BatchNorm2d(32),
  nn.ReLU(),
  nn.Conv2d(32, 32, 3),
  nn.ReLU(),
  nn.AdaptiveAvgPool2d(1),
  nn.Flatten(),
  nn.Dropout(0.1),
  nn.Linear(32, 4),
})

local trainer <close> = etude.Trainer({
  run_name = "soak",
  model = etude.Classifier(layers),
  train_dataloader = loader("train", { T.RandomResizedCrop(24), T.RandomHorizontalFlip() }),
  eval_dataloader = loader("test", { T.Resize(24) }),
  optimizers = etude.optim.AdamW(),
  max_duration = options.seconds .. "sec",
  eval_interval = "50ba",
  algorithms = { etude.algorithms.CutMix(), etude.algorithms.EMA({ half_life = "20ba" }) },
  callbacks = {
    Gauge(),
    callbacks.ImageVisualizer({ interval = "200ba" }),
    callbacks.LRMonitor(),
    callbacks.MemoryMonitor(),
    callbacks.OptimizerMonitor({ batch_log_interval = 50 }),
    callbacks.SpeedMonitor(),
  },
  loggers = {
    loggers.CSV(),
    loggers.File(),
    loggers.JSONLines(),
    loggers.Tensorboard(),
    loggers.WandB(),
    loggers.MLflow({ tracking_uri = options.tracking_uri, ignore_metrics = { "time/*", "mem*" } }),
  },
  save_folder = "saves",
  save_interval = "75ba",
  save_num_checkpoints_to_keep = 2,
  save_best_metric = "accuracy",
  progress_bar = false,
})
trainer:fit()
