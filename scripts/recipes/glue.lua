-- Fine-tunes BERT on GLUE with Composer's published settings: see docs/recipes/published.md.
local etude = require("etude")
local published = require("parts.published")
local data, option = etude.data, etude.option

local options = published.options(
  { "sst2", "cola", "mnli", "mrpc", "qnli", "qqp", "rte", "stsb" },
  {
    data = option.string({ required = true, doc = "The task's folder, with train.tsv." }),
    model = option.string({ default = "google-bert/bert-base-uncased", doc = "Or a folder." }),
  }
)

local MAX_LENGTH = 256
local SMALL = { duration = "60ba", eval_batches = 8 }

-- The columns are those of the text, of its pair and of the label.
local TASKS = {
  cola = { columns = { 4, false, 2 }, lr = 5e-5, batch_size = 32, epochs = 10, header = false },
  mnli = { columns = { 9, 10, -1 }, lr = 5e-5, batch_size = 48, epochs = 3, dev = "dev_matched" },
  mrpc = { columns = { 4, 5, 1 }, lr = 8e-5, batch_size = 32, epochs = 10 },
  qnli = { columns = { 2, 3, -1 }, lr = 1e-5, batch_size = 16, epochs = 10 },
  qqp = { columns = { 4, 5, 6 }, lr = 3e-5, batch_size = 16, epochs = 5 },
  rte = { columns = { 2, 3, -1 }, lr = 1e-5, batch_size = 16, epochs = 3, weight_decay = 1e-5 },
  sst2 = { columns = { 1, false, 2 }, lr = 3e-5, batch_size = 16, epochs = 3 },
  stsb = { columns = { 8, 9, -1 }, lr = 3e-5, batch_size = 32, epochs = 10, kind = "regression" },
}

local task, small = TASKS[options.setting], options.size == "small" and SMALL or {}
local tokenizer = etude.Tokenizer.from_pretrained(options.model)

---@param name string
---@return any
local function open(name)
  return data.LabelledText(("%s/%s.tsv"):format(options.data, name), {
    tokenizer = tokenizer,
    max_length = MAX_LENGTH,
    text = task.columns[1],
    pair = task.columns[2] or nil,
    target = task.columns[3],
    task = task.kind,
    header = task.header,
    quotes = false,
  })
end

local train, validation = open("train"), open(task.dev or "dev")

published.fit("glue", options, {
  model = etude.models.from_pretrained(options.model, {
    num_classes = task.kind == "regression" and 1 or #train.classes,
  }),
  train_dataloader = published.train_loader(train, options, task.batch_size),
  eval_dataloader = published.eval_loader(validation, options, 32),
  eval_subset_num_batches = small.eval_batches,
  optimizers = etude.optim.DecoupledAdamW({
    lr = task.lr,
    betas = { 0.9, 0.98 },
    eps = 1e-6,
    weight_decay = task.weight_decay or task.lr / 10,
  }),
  schedulers = etude.schedulers.LinearWithWarmup({ t_warmup = "0.06dur" }),
  max_duration = options.duration or small.duration or task.epochs,
})
