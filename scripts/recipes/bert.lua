-- Fine-tunes BERT to classify or to score labelled text: see docs/recipes/bert.md.
local SameStart = require("parts.same_start")
local etude = require("etude")
local fit = require("parts.fit")
local data, option = etude.data, etude.option

local options = etude.options({
  data = option.string({ required = true, doc = "The TSV, CSV or JSON Lines file." }),
  dev = option.string({ doc = "A file like it to test on. Else a share of it is held out." }),
  held_out = option.number({ default = 0.1, above = 0, below = 1, doc = "That share." }),
  text = option.string({ doc = "The column of the text." }),
  pair = option.string({ doc = "The column of a second text." }),
  target = option.string({ doc = "The column of the label." }),
  classes = option.list({ doc = "Their names, in order." }),
  task = option.choice({ choices = { "classification", "regression" } }),
  max_classes = option.integer({ min = 1 }),
  missing = option.list({ doc = "What a cell holds in place of a label." }),
  format = option.choice({ choices = { "table", "jsonl" }, doc = "By default the file's ending." }),
  decimal = option.choice({ choices = { ".", "," }, doc = "The decimal mark, if it is in doubt." }),
  delimiter = option.string({ doc = "What separates the cells, if it is in doubt." }),
  encoding = option.string({ doc = "The files' encoding, if it is in doubt." }),
  header = option.boolean({ doc = "Whether the first row names the columns, if it is in doubt." }),
  quotes = option.boolean({ doc = "False if double quotes are plain text." }),
  cache = option.string({ doc = "The folder for tokenized text." }),

  pretrained = option.string({ default = "google-bert/bert-base-uncased", doc = "Or a folder." }),
  frozen = option.number({ default = 0.5, min = 0, max = 1, doc = "The lower share of layers." }),
  max_length = option.integer({ default = 128, min = 3, doc = "Longer texts lose their end." }),
  duration = option.time({ default = "2400sp", doc = "Such as 3ep or 20m." }),
  batch_size = option.integer({ default = 16, min = 1 }),
  lr = option.number({ default = 6e-5, above = 0, doc = "The peak rate." }),
  precision = option.choice({ choices = { "fp32", "amp_bf16" }, doc = "By default the faster." }),

  run_name = option.string({ default = "bert", doc = "A run of this name is resumed." }),
  runs = option.string({ default = "runs", doc = "The run writes to a folder in this one." }),
  interval = option.time({ default = "1dur", doc = "How often to evaluate." }),
  save_interval = option.time({ default = "5m" }),
})
local folder = options.runs .. "/" .. options.run_name

---@param others table
---@return table
local function with_dialect(others)
  for _, name in ipairs({ "format", "decimal", "delimiter", "encoding", "header", "quotes" }) do
    others[name] = options[name]
  end
  return others
end

local classes = options.classes and {}
for index, name in ipairs(options.classes or {}) do
  classes[index] = tostring(name) -- a list's numbers arrive as numbers
end

local train = data.LabelledText(
  options.data,
  with_dialect({
    tokenizer = etude.Tokenizer.from_pretrained(options.pretrained),
    text = options.text,
    pair = options.pair,
    target = options.target,
    classes = classes,
    task = options.task,
    max_classes = options.max_classes,
    missing = options.missing,
    max_length = options.max_length,
    group_by_length = true,
    cache = options.cache,
  })
)
local dev = options.dev and data.LabelledText(options.dev, with_dialect({ like = train }))
if not dev then
  train, dev = train:split(1 - options.held_out)
end
if train.classes and #train.classes == 1 then
  etude.fail(
    "%s has only the class '%s', so there is nothing to learn",
    options.data,
    train.classes[1]
  )
end

local head = train.classes and { classes = train.classes } or { num_classes = 1 }
local model = etude.models.from_pretrained(options.pretrained, head)

-- Backward stops at the lowest layer that is trained.
local layers = model.bert.encoder.layer
model.bert.embeddings:requires_grad(options.frozen == 0)
for index = 1, math.floor(options.frozen * #layers) do
  layers[index]:requires_grad(false)
end

local trainer = etude.Trainer({
  run_name = options.run_name,
  model = model,
  train_dataloader = data.Loader(train, { batch_size = options.batch_size, shuffle = true }),
  eval_dataloader = data.Loader(dev, { batch_size = 32 }),
  eval_interval = options.interval,
  optimizers = etude.optim.AdamW({
    lr = options.lr,
    groups = { { match = "bias$", weight_decay = 0 }, { match = "LayerNorm", weight_decay = 0 } },
  }),
  schedulers = etude.schedulers.LinearWithWarmup({ t_warmup = "0.1dur" }),
  algorithms = etude.algorithms.GradientClipping({
    clipping_type = "norm",
    clipping_threshold = 1,
  }),
  max_duration = options.duration,
  precision = options.precision or etude.info().native_bfloat16 and "amp_bf16" or "fp32",
  callbacks = SameStart({ source = options.pretrained }),
  loggers = etude.loggers.JSONLines({ filename = folder .. "/metrics.jsonl" }),
  save_folder = folder .. "/checkpoints",
  save_interval = options.save_interval,
  save_num_checkpoints_to_keep = 1,
  autoresume = true,
})
fit(trainer)

etude.save_model(folder .. "/model", model, { dataset = train })
etude.export(folder .. "/transformers", model, { format = "transformers", dataset = train })

local scores, seen = trainer.state.eval_metrics.eval, trainer.state.timestamp.sample
print(("%.2f epochs of %d texts, and %d to test on"):format(seen / #train, #train, #dev))
if train.classes then
  print(("accuracy %.4f"):format(scores.accuracy))
else
  print(("root mean squared error %.4g"):format(math.sqrt(scores.mean_squared_error)))
  print(("correlation %.4f"):format(scores.pearson_corr_coef))
end
print(("model: %s/model, and for Transformers %s/transformers"):format(folder, folder))
