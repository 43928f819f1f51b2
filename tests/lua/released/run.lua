-- The run that wrote the files in format_1/: it failed after batch 6, with its last save at batch 5.
-- Those files are never written again, since every later version must open them as they are.
local etude = require("etude")

-- It fits y = 2x with one weight, which starts at 0. The options may have `fail_after`.
return function(folder, options)
  local Line = etude.model("Line")
  function Line:init()
    self.w = etude.nn.Parameter(etude.zeros({ 1 }))
  end
  function Line:forward(batch)
    return batch.input * self.w
  end
  function Line.loss(_, outputs, batch)
    return etude.mse_loss(outputs, batch.target)
  end

  local tally = { name = "Tally", batches = 0 }
  function tally:batch_end(state, logger)
    self.batches = self.batches + 1
    self.kinds = self.kinds
      or { bytes = "\xFF\0", top = math.huge, sparse = { [7] = 0.5 }, tensor = etude.ones({ 2 }) }
    logger:log_metrics({ tally = self.batches })
    assert(state.timestamp.batch ~= options.fail_after, "planned failure")
  end

  local input = etude.tensor({ 1.0, 2.0, 3.0, 4.0 })
  local samples = etude.data.tensors({ input = input, target = input * 2 })
  local trainer = etude.Trainer({
    run_name = "released",
    model = Line(),
    train_dataloader = etude.data.Loader(samples, { batch_size = 2 }),
    optimizers = etude.optim.SGD({ lr = 0.01, momentum = 0.5 }),
    schedulers = etude.schedulers.Constant(),
    max_duration = "8ba",
    callbacks = tally,
    loggers = etude.loggers.JSONLines({ filename = folder .. "/metrics.jsonl" }),
    progress_bar = false,
    save_folder = folder,
    save_interval = "5ba",
    autoresume = true,
  })
  trainer.logger:log_hyperparameters({ slope = 2 })
  return trainer, tally
end
