---What the recipes with Composer's published settings share: their options, and running them.
local SameStart = require("parts.same_start")
local etude = require("etude")
local option = etude.option

local published = {}

---Reads a recipe's options, among them `setting`, which is one of the given ones.
---@param settings string[] The first is the default.
---@param schema etude.Schema
---@return table
function published.options(settings, schema)
  schema.setting = option.choice({ choices = settings, default = settings[1] })
  schema.size = option.choice({
    choices = { "small", "full" },
    default = "small",
    doc = "The published run, or one that takes minutes on two cores.",
  })
  schema.run_name = option.string({ doc = "A run of this name is resumed." })
  schema.runs = option.string({ default = "runs", doc = "The run writes to a folder in this one." })
  schema.duration = option.time({ doc = "In place of the size's own." })
  schema.precision = option.choice({
    choices = { "fp32", "amp_bf16" },
    doc = "amp_bf16 at full size, and otherwise fp32.",
  })
  schema.workers = option.integer({ default = 2, min = 0, doc = "Threads that read the data." })
  return etude.options(schema)
end

---@param dataset etude.Dataset
---@param options table
---@param batch_size integer
---@return etude.Loader
function published.train_loader(dataset, options, batch_size)
  return etude.data.Loader(dataset, {
    batch_size = batch_size,
    shuffle = true,
    drop_last = true,
    num_workers = options.workers,
  })
end

---@param dataset etude.Dataset
---@param options table
---@param batch_size integer
---@return etude.Loader
function published.eval_loader(dataset, options, batch_size)
  return etude.data.Loader(dataset, { batch_size = batch_size, num_workers = options.workers })
end

---Trains, or goes on training, prints the last evaluation, and saves the model.
---@param name string The recipe's.
---@param options table
---@param trainer_options table
---@param preprocessing? table For the model folder, in place of the evaluation set's.
---@return string folder The run's.
function published.fit(name, options, trainer_options, preprocessing)
  local run_name = options.run_name or ("%s-%s-%s"):format(name, options.setting, options.size)
  local folder = options.runs .. "/" .. run_name
  trainer_options.callbacks = trainer_options.callbacks or {}
  table.insert(trainer_options.callbacks, SameStart({ source = options.model or options.backbone }))
  for key, value in pairs({
    run_name = run_name,
    precision = options.precision or options.size == "full" and "amp_bf16" or "fp32",
    device_train_microbatch_size = "auto",
    loggers = { etude.loggers.JSONLines({ filename = folder .. "/metrics.jsonl" }) },
    save_folder = folder .. "/checkpoints",
    save_interval = "20m",
    save_num_checkpoints_to_keep = 2,
    autoresume = true,
  }) do
    trainer_options[key] = trainer_options[key] or value
  end
  local trainer <close> = etude.Trainer(trainer_options)
  print(trainer:describe_algorithms())
  trainer:fit()

  local lines = {}
  for metric, value in pairs(trainer.state.eval_metrics.eval) do
    table.insert(lines, ("%s: %.4f"):format(metric, value))
  end
  table.sort(lines)
  print(table.concat(lines, "\n"))

  local dataset = trainer_options.eval_dataloader.dataset
  local _ <close> = trainer.state:use_evaluated_weights()
  etude.save_model(
    folder .. "/model",
    trainer.state.model,
    { dataset = dataset, preprocessing = preprocessing }
  )
  print(("model: %s/model"):format(folder))
  return folder
end

return published
