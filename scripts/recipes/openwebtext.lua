-- GPT-2 with Composer's published settings: see docs/recipes/published.md.
local etude = require("etude")
local published = require("parts.published")
local algorithms, data, option = etude.algorithms, etude.data, etude.option

local options = published.options({ "baseline", "alibi" }, {
  data = option.string({ required = true, doc = "A folder with a .txt file for each document." }),
  tokenizer = option.string({ doc = "A name or a folder, in place of the size's own." }),
})

local SIZES = {
  full = {
    model = { size = "125m" },
    tokenizer = "openai-community/gpt2",
    length = 1024,
    batch_size = 512,
    lr = 6e-4,
    duration = "14000ba",
    train_share = 0.99,
  },
  small = {
    model = { n_layer = 4, n_embd = 128, n_head = 4 },
    length = 256,
    batch_size = 8,
    lr = 2e-3,
    duration = "500ba",
    train_share = 0.9,
  },
}

local size = SIZES[options.size]
local source = options.tokenizer or size.tokenizer
local tokenizer = source and etude.Tokenizer.from_pretrained(source) or etude.Tokenizer.bytes()
local text = data.Text(options.data, { tokenizer = tokenizer, length = size.length })
local train, validation = text:split(size.train_share)

local methods = { algorithms.GradientClipping({ clipping_type = "norm", clipping_threshold = 1 }) }
if options.setting == "alibi" then
  table.insert(methods, algorithms.Alibi({ max_sequence_length = size.length }))
  table.insert(methods, algorithms.SeqLengthWarmup({ max_seq_length = size.length }))
end

size.model.vocab_size, size.model.n_positions = tokenizer.vocab_size, size.length

published.fit("gpt2", options, {
  model = etude.models.gpt2(size.model),
  algorithms = methods,
  train_dataloader = published.train_loader(train, options, size.batch_size),
  eval_dataloader = published.eval_loader(validation, options, 8),
  eval_interval = "0.1dur",
  eval_subset_num_batches = 1000,
  optimizers = etude.optim.AdamW({ lr = size.lr, weight_decay = 0 }),
  schedulers = etude.schedulers.CosineAnnealingWithWarmup({ t_warmup = "0.01dur" }),
  max_duration = options.duration or size.duration,
})
