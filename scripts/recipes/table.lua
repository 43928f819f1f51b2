-- Learns to predict one column of a CSV or TSV file from the others: see docs/recipes/table.md.
local etude = require("etude")
local data, option = etude.data, etude.option

local options = etude.options({
  data = option.string({ required = true, doc = "The CSV or TSV file." }),
  target = option.string({ required = true, doc = "The column to predict." }),
  out = option.string({ default = "table-model", doc = "The model folder to write." }),
  task = option.choice({ choices = { "classification", "regression" } }),
  ignore = option.list({ doc = "Columns to leave out, such as ids." }),
  categorical = option.list({ doc = "Columns whose numbers are categories." }),
  max_categories = option.integer({ min = 1, doc = "The most values in a column of text." }),
  missing = option.list({ doc = "What a cell holds in place of a value." }),
  decimal = option.choice({ choices = { ".", "," }, doc = "The decimal mark, if it is in doubt." }),
  delimiter = option.string({ doc = "What separates the cells, if it is in doubt." }),
  encoding = option.string({ doc = "The file's encoding, if it is in doubt." }),
  header = option.boolean({ doc = "Whether the first row names the columns, if it is in doubt." }),
  quotes = option.boolean({ doc = "False if double quotes are plain text." }),
  held_out = option.number({ default = 0.2, above = 0, below = 1, doc = "The share to test on." }),
  split_seed = option.integer({ default = 0, doc = "Chooses those rows." }),
  hidden = option.list({ default = { 128, 128 }, doc = "The width of each hidden layer." }),
  dropout = option.number({ default = 0.2, min = 0, below = 1 }),
  lr = option.number({ default = 2e-3, above = 0 }),
  batch_size = option.integer({ default = 64, min = 1 }),
  epochs = option.integer({ default = 30, min = 1 }),
})

---A list's numbers arrive as numbers, but a column may be named 2024, and -999 may mean no value.
---@param list? any[]
---@return string[]?
local function as_text(list)
  local texts = {}
  for index, item in ipairs(list or {}) do
    texts[index] = tostring(item)
  end
  return list and texts
end

local rows = data.Table(options.data, {
  target = options.target,
  task = options.task,
  ignore = as_text(options.ignore),
  categorical = as_text(options.categorical),
  max_categories = options.max_categories,
  missing = as_text(options.missing),
  decimal = options.decimal,
  delimiter = options.delimiter,
  encoding = options.encoding,
  header = options.header,
  quotes = options.quotes,
})
local train, held_out = rows:split(1 - options.held_out, { seed = options.split_seed })

local model = etude.models.mlp({
  inputs = train.features,
  hidden = options.hidden,
  outputs = train.classes and #train.classes or 1,
  dropout = options.dropout,
  task = train.task,
})
local trainer = etude.Trainer({
  model = model,
  train_dataloader = data.Loader(train, { batch_size = options.batch_size, shuffle = true }),
  eval_dataloader = data.Loader(held_out, { batch_size = 1024 }),
  optimizers = etude.optim.AdamW({ lr = options.lr }),
  schedulers = etude.schedulers.CosineAnnealing(),
  max_duration = options.epochs,
})
trainer:fit()

print(("%s: %d rows to train on, %d held out"):format(train.task, #train, #held_out))
local scores = trainer.state.eval_metrics.eval
if train.classes then
  print(("accuracy %.4f"):format(scores.accuracy))
else
  local scale = train.preprocessing.target.scale
  print(("root mean squared error %.4g"):format(math.sqrt(scores.mean_squared_error) * scale))
  print(("mean absolute error %.4g"):format(scores.mean_absolute_error * scale))
  print(("standard deviation of the target %.4g"):format(scale))
end

etude.save_model(options.out, model, { dataset = held_out })
