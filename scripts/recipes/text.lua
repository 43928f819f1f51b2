-- Pretrains a small GPT on text, or fine-tunes a published one: see docs/recipes/text.md.
local SameStart = require("parts.same_start")
local UnclippedNorm = require("parts.unclipped_norm")
local etude = require("etude")
local fit = require("parts.fit")
local callbacks, data, loggers, option = etude.callbacks, etude.data, etude.loggers, etude.option

local options = etude.options({
  data = option.list({ required = true, doc = "Text or JSON Lines files, or folders of them." }),
  documents = option.choice({ choices = { "file", "paragraph", "line" }, default = "file" }),
  format = option.choice({ choices = { "text", "jsonl" }, doc = "By default the file's ending." }),
  encoding = option.string({ doc = "That of the files, if it is in doubt." }),
  text = option.string({ doc = "The field of JSON Lines that holds a document." }),
  prompt = option.string({ doc = "The field that is read but not predicted." }),
  response = option.string({ doc = "The field that follows the prompt." }),
  cache = option.string({ doc = "The folder for tokenized text." }),
  held_out = option.number({ default = 0.1, above = 0, below = 1, doc = "The share to test on." }),
  max_held_out = option.integer({ min = 1, doc = "The most rows to test on." }),

  pretrained = option.string({ doc = "A GPT-2 to fine-tune: its Hugging Face name, or a folder." }),
  lora = option.integer({ min = 1, doc = "Fine-tune only adapters of this rank." }),
  tokenizer = option.string({ doc = "For a new model: a name or a folder. Else one is learnt." }),
  vocab_size = option.integer({ min = 257, doc = "Of a tokenizer that is learnt." }),
  layers = option.integer({ min = 1, doc = "Of a new model." }),
  width = option.integer({ min = 1, doc = "Of a new model." }),
  heads = option.integer({ min = 1, doc = "Of a new model." }),
  dropout = option.number({ default = 0, min = 0, below = 1 }),

  duration = option.time({ doc = "The budget, such as 1e9tok, 3ep or 20m." }),
  length = option.integer({ default = 128, min = 1, doc = "The tokens in a row." }),
  batch_size = option.integer({ min = 1, doc = "The rows in an update." }),
  lr = option.number({ above = 0, doc = "The peak rate." }),
  weight_decay = option.number({ default = 0.1, min = 0 }),
  precision = option.choice({ choices = { "fp32", "amp_bf16" }, doc = "By default the faster." }),

  run_name = option.string({ default = "text", doc = "A run of this name is resumed." }),
  runs = option.string({ default = "runs", doc = "The run writes to a folder in this one." }),
  interval = option.time({ default = "0.25dur", doc = "How often to evaluate and sample." }),
  save_interval = option.time({ default = "2m" }),
  sample = option.string({ default = "", doc = "The text that samples continue." }),
})
local folder = options.runs .. "/" .. options.run_name

local NEW_MODEL = { tokenizer = false, vocab_size = 1024, layers = 4, width = 128, heads = 4 }
local PRETRAINING = { duration = "2e6tok", batch_size = 16, lr = 3e-3, max_held_out = 2048 }
local FINE_TUNING = { duration = "3e4tok", batch_size = 4, lr = 1e-4, max_held_out = 32 }
local ADAPTERS_LR = 1e-3

for name, value in pairs(NEW_MODEL) do
  if options.pretrained and options[name] then
    etude.fail("%s is for a new model, but %s has its own", name, options.pretrained)
  end
  options[name] = options[name] or value
end
if options.lora and not options.pretrained then
  etude.fail("lora adapts a trained model, so give pretrained too")
end
options.lr = options.lr or options.lora and ADAPTERS_LR
for name, value in pairs(options.pretrained and FINE_TUNING or PRETRAINING) do
  options[name] = options[name] or value
end

local paths = {}
for index, path in ipairs(options.data) do
  paths[index] = tostring(path)
end

---@param others table
---@return table
local function with_reading(others)
  for _, name in ipairs({ "documents", "format", "encoding", "text", "prompt", "response" }) do
    others[name] = options[name]
  end
  return others
end

---@return any
local function new_model()
  local learning =
    with_reading({ vocab_size = options.vocab_size, fraction = 1 - options.held_out })
  local tokenizer = options.tokenizer and etude.Tokenizer.from_pretrained(options.tokenizer)
    or data.train_tokenizer(paths, learning)
  local model = etude.models.gpt2({
    vocab_size = tokenizer.vocab_size,
    n_positions = options.length,
    n_layer = options.layers,
    n_embd = options.width,
    n_head = options.heads,
    dropout = options.dropout,
  })
  model.tokenizer = tokenizer
  return model
end

---Unlike the loss for each token, the loss for each character can be compared between tokenizers.
---@param rows etude.Text
---@return number
local function tokens_per_character(rows)
  local ids = {}
  for index = 1, #rows do
    for _, id in ipairs(rows:get(index).target:totable()) do
      ids[#ids + 1] = id >= 0 and id or nil
    end
  end
  return #ids / utf8.len(rows.tokenizer:decode(ids, { skip_special_tokens = true }))
end

local model = options.pretrained
    and etude.models.from_pretrained(options.pretrained, { dropout = options.dropout })
  or new_model()
if model.family ~= "gpt2" then
  etude.fail("pretrained must be a GPT-2, but %s is a %s", options.pretrained, model.family)
end
if options.lora then
  etude.lora.apply(model, { rank = options.lora, alpha = 2 * options.lora })
end

local rows = data.Text(
  paths,
  with_reading({ tokenizer = model.tokenizer, length = options.length, cache = options.cache })
)
local train, held_out = rows:split(1 - math.min(options.held_out, options.max_held_out / #rows))

local trainer = etude.Trainer({
  run_name = options.run_name,
  model = model,
  train_dataloader = data.Loader(train, { batch_size = options.batch_size, shuffle = true }),
  eval_dataloader = etude.Evaluator({
    label = "eval",
    dataloader = data.Loader(held_out, { batch_size = options.batch_size }),
    device_eval_microbatch_size = "auto",
  }),
  eval_interval = options.interval,
  optimizers = etude.optim.AdamW({
    lr = options.lr,
    betas = { 0.9, 0.95 },
    weight_decay = options.weight_decay,
    groups = not options.lora
        and { { match = "bias$", weight_decay = 0 }, { match = "ln_", weight_decay = 0 } }
      or nil,
  }),
  schedulers = etude.schedulers.CosineAnnealingWithWarmup({ t_warmup = "0.05dur" }),
  algorithms = {
    etude.algorithms.GradientClipping({ clipping_type = "norm", clipping_threshold = 1 }),
    UnclippedNorm(),
  },
  max_duration = options.duration,
  device_train_microbatch_size = "auto",
  precision = options.precision or etude.info().native_bfloat16 and "amp_bf16" or "fp32",
  loggers = {
    loggers.JSONLines({ filename = folder .. "/metrics.jsonl" }),
    loggers.Tensorboard({ log_dir = folder .. "/tensorboard" }),
  },
  callbacks = {
    SameStart({ source = options.pretrained }),
    callbacks.LRMonitor(),
    callbacks.SpeedMonitor({ window_size = 20 }),
    callbacks.OptimizerMonitor({ log_optimizer_metrics = false }),
    callbacks.Generate({
      prompts = { options.sample },
      interval = options.interval,
      max_new_tokens = 64,
      seed = 0,
    }),
  },
  save_folder = folder .. "/checkpoints",
  save_interval = options.save_interval,
  save_num_checkpoints_to_keep = 2,
  autoresume = true,
})
fit(trainer)

if options.lora then
  etude.lora.merge(model)
end
etude.save_model(folder .. "/model", model, { dataset = train })
etude.export(folder .. "/transformers", model, { format = "transformers" })

etude.dist.on_rank_zero(function()
  local loss = trainer.state.eval_metrics.eval.language_cross_entropy
  print(("held out: %.4f nats a token, perplexity %.2f"):format(loss, math.exp(loss)))
  print(("held out: %.4f nats a character"):format(loss * tokens_per_character(held_out)))
  print(("model: %s/model, and for Transformers %s/transformers"):format(folder, folder))
end)
