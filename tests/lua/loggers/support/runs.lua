-- Small runs for the loggers' tests. Each batch logs `square`, the square of its number.
local etude = require("etude")

local runs = {}

-- `extra` holds further options of the Trainer, and `each_batch(batch, logger)`.
function runs.trainer(loggers, extra)
  local rows =
    etude.data.tensors({ input = etude.zeros({ 16, 1 }), target = etude.ones({ 16, 1 }) })
  local options = {
    run_name = "small",
    model = etude.Regressor(etude.nn.Linear(1, 1, { bias = false })),
    train_dataloader = etude.data.Loader(rows, { batch_size = 4 }),
    max_duration = "20ba",
    loggers = loggers,
    progress_bar = false,
  }
  for name, value in pairs(extra or {}) do
    options[name] = value
  end
  local each_batch = options.each_batch
  local function batch_end(_, state, logger)
    local batch = state.timestamp.batch
    logger:log_metrics({ square = batch * batch })
    if each_batch then
      each_batch(batch, logger)
    end
  end
  options.each_batch, options.callbacks = nil, { { batch_end = batch_end } }
  return etude.Trainer(options)
end

-- Saves every 10 batches and resumes by itself. It fails after batch `last`, if that is given.
function runs.resumable(loggers, folder, last, extra)
  local trainer = runs.trainer(loggers, {
    save_folder = folder.path .. "/checkpoints",
    save_interval = "10ba",
    autoresume = true,
    load_path = extra and extra.load_path,
    each_batch = function(batch)
      assert(batch ~= last, "broken on purpose")
    end,
  })
  local finished, problem = pcall(trainer.fit, trainer)
  trainer:close()
  assert(finished == (last == nil), problem)
end

runs.SQUARES = {}
for batch = 1, 20 do
  runs.SQUARES[batch] = { batch, batch * batch }
end

-- The pairs of numbers that a pattern finds.
function runs.pairs_in(text, pattern)
  local found = {}
  for step, value in text:gmatch(pattern) do
    found[#found + 1] = { tonumber(step), tonumber(value) }
  end
  return found
end

return runs
