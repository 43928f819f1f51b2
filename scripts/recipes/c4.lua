-- Pretrains BERT with Composer's published settings: see docs/recipes/published.md.
local etude = require("etude")
local published = require("parts.published")
local data, option = etude.data, etude.option

local options = published.options({ "baseline" }, {
  data = option.string({ required = true, doc = "C4's folder en, or any text." }),
  tokenizer = option.string({ default = "google-bert/bert-base-uncased", doc = "Or a folder." }),
})

local LENGTH = 128
local SHARD_COUNTS = { train = 1024, validation = 8 }

local SIZES = {
  full = { model = {}, batch_size = 4096, lr = 5e-4, duration = "286720000sp" },
  small = {
    model = { num_hidden_layers = 2, hidden_size = 64, num_attention_heads = 2 },
    batch_size = 8,
    lr = 2e-3,
    duration = "300ba",
  },
}

---Those that are there, since few people fetch them all.
---@param split "train"|"validation"
---@return string[]
local function shards_of(split)
  local paths, count = {}, SHARD_COUNTS[split]
  for number = 0, count - 1 do
    local path = ("%s/c4-%s.%05d-of-%05d.json.gz"):format(options.data, split, number, count)
    local file <close> = io.open(path)
    paths[#paths + 1] = file and path or nil
  end
  return paths
end

local size, tokenizer = SIZES[options.size], etude.Tokenizer.from_pretrained(options.tokenizer)

---@param paths string|string[]
---@return any
local function open(paths)
  return data.Text(paths, { tokenizer = tokenizer, length = LENGTH, task = "masked" })
end

local train_shards, validation_shards = shards_of("train"), shards_of("validation")
local train = open(#train_shards > 0 and train_shards or options.data)
local validation
if #validation_shards > 0 then
  validation = open(validation_shards)
else
  train, validation = train:split(0.95)
end

size.model.vocab_size = tokenizer.vocab_size
local model = etude.models.bert(size.model)

local folder = published.fit("bert", options, {
  model = model,
  train_dataloader = published.train_loader(train, options, size.batch_size),
  eval_dataloader = published.eval_loader(validation, options, 8),
  eval_interval = "0.1dur",
  eval_subset_num_batches = 1000,
  optimizers = etude.optim.DecoupledAdamW({ lr = size.lr, betas = { 0.9, 0.98 }, eps = 1e-6 }),
  schedulers = etude.schedulers.LinearWithWarmup({ t_warmup = "0.06dur", alpha_f = 0.02 }),
  max_duration = options.duration or size.duration,
})
etude.export(folder .. "/transformers", model, { format = "transformers", tokenizer = tokenizer })
