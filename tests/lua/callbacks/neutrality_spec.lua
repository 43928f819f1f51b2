local etude = require("etude")
local logged_run = require("support.logged_run")
local runs = require("support.runs")

local callbacks, nn = etude.callbacks, etude.nn

-- With fusions, running statistics, random draws and microbatches, which an observer could upset.
local function final_weights(callback)
  etude.seed(11)
  local network = nn.Sequential({
    nn.Conv2d(3, 16, 3, { padding = 1 }),
    nn.BatchNorm2d(16),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Dropout(0.25),
    nn.Linear(16 * 4 * 4, 32),
    nn.GELU(),
    nn.Linear(32, 3),
  })
  local loader = logged_run.loader({
    input = etude.randn({ 24, 3, 8, 8 }),
    target = etude.randint(0, 3, { 24 }),
  })
  local _, trainer = logged_run.fit({
    model = etude.Classifier(network),
    train_dataloader = loader,
    eval_dataloader = loader,
    optimizers = etude.optim.AdamW({ lr = 0.01 }),
    schedulers = etude.schedulers.CosineAnnealing(),
    algorithms = { etude.algorithms.CutMix({ alpha = 1 }) },
    device_train_microbatch_size = 5,
    callbacks = { callback },
  })
  return runs.weights(trainer)
end

describe("a run keeps every bit", function()
  for name, options in pairs({
    ActivationMonitor = { interval = "2ba" },
    EarlyStopper = { monitor = "accuracy", dataloader_label = "train", patience = "99ba" },
    ImageVisualizer = { interval = "2ba" },
    LRMonitor = {},
    MemoryMonitor = {},
    NaNMonitor = {},
    OptimizerMonitor = { batch_log_interval = 2 },
    RuntimeEstimator = {},
    SpeedMonitor = { window_size = 2 },
    SystemMetricsMonitor = { interval = "1ba" },
    ThresholdStopper = { monitor = "accuracy", threshold = 1 },
  }) do
    it("under " .. name, function()
      assert.are.same(final_weights(), final_weights(callbacks[name](options)))
    end)
  end
end)
