-- Usage: etude run recipe.lua KEY=VALUE... Trains on sets.numbers, and prints each batch's ids and
-- at last every bit of the weights.
local etude = require("etude")

local data, option = etude.data, etude.option
local options = etude.options({
  remote = option.string({ required = true }),
  cache = option.string({ default = "cache" }),
  save = option.string({ default = "saved" }),
  log = option.string(),
  load = option.string(),
  kill_at = option.integer({ doc = "The batch after which the process dies." }),
  note_at = option.integer({ doc = "The batch at whose end `note` is run in a shell." }),
  note = option.string(),
  duration = option.string({ default = "2ep" }),
})

local dataset = data.Streaming({
  remote = options.remote,
  cache = options.cache,
  lanes = 2,
  window = 2,
})
local samples = dataset:map(function(sample)
  local input = sample.x + etude.randn({ 2 }) / 10
  return { input = input, target = { sample.id / 100 }, id = sample.id }
end)

local Witness = etude.callback("Witness")
function Witness.batch_end(_, state)
  print(state.timestamp.batch .. ": " .. table.concat(state.batch.id:totable(), " "))
  io.stdout:flush()
  if state.timestamp.batch == options.note_at then
    os.execute(options.note)
  end
  if state.timestamp.batch == options.kill_at then
    os.execute("kill -KILL $PPID")
  end
end

local trainer = etude.Trainer({
  run_name = "run",
  model = etude.Regressor(etude.nn.Linear(2, 1)),
  optimizers = etude.optim.SGD({ lr = 0.01, momentum = 0.9 }),
  train_dataloader = data.Loader(samples, { batch_size = 20, shuffle = true, num_workers = 2 }),
  max_duration = options.duration,
  callbacks = { Witness() },
  loggers = options.log and {
    etude.loggers.JSONLines({ filename = options.log .. "/log.jsonl" }),
    etude.loggers.CSV({ filename = options.log .. "/log.csv" }),
  },
  save_folder = options.save,
  save_interval = "4ba",
  save_num_checkpoints_to_keep = 2,
  autoresume = true,
  load_path = options.load,
  progress_bar = false,
})
trainer:fit()
local weights = trainer.state.model:parameters()[1]:detach():flatten():totable()
print(("weights %a %a"):format(table.unpack(weights)))
