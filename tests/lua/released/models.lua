-- Small models of each kind that a folder can hold. `save` writes one, and `answer` uses it, loaded.
local etude = require("etude")
local made = require("lua.images.made")
local utils = require("pl.utils")

local data, models, nn = etude.data, etude.models, etude.nn
local kinds = { table = {}, image = {}, language = {}, labelled_text = {}, transformers = {} }

local function written(path, contents)
  assert(utils.writefile(path, contents, true))
  return path
end

function kinds.table.save(folder, scratch)
  local rows = "size,city,kind\n1.5,Oslo,a\n2,Rome,b\n,Oslo,a\n4,Rome,b\n"
  local dataset = data.Table(written(scratch .. "/rows.csv", rows), { target = "kind" })
  local model = models.mlp({ inputs = dataset.features, outputs = 2, hidden = { 3 } })
  etude.lora.apply(model, { rank = 1 })
  etude.save_model(folder, model, { dataset = dataset })
end

function kinds.table.answer(model)
  return model:predict({ { size = 2.5, city = "Oslo" } })
end

local function photo(scratch)
  assert(require("pl.dir").makepath(scratch .. "/photos/a"))
  return written(scratch .. "/photos/a/1.png", made.png(made.ramp(6, 7)))
end

function kinds.image.save(folder, scratch)
  photo(scratch)
  local T = data.transforms
  local transform = { T.Resize(5), T.CenterCrop(4), T.Normalize(0.1, 0.05) }
  local layers = { nn.Conv2d(3, 2, 3), nn.BatchNorm2d(2), nn.GELU(), nn.Flatten(), nn.Linear(8, 2) }
  etude.save_model(folder, etude.Classifier(nn.Sequential(layers)), {
    dataset = data.ImageFolder(scratch .. "/photos", { transform = transform }),
    classes = { "a", "b" },
  })
end

function kinds.image.answer(model, scratch)
  return model:predict(photo(scratch))
end

local function gpt2(vocab_size)
  return models.gpt2({
    vocab_size = vocab_size,
    n_positions = 8,
    n_layer = 1,
    n_embd = 4,
    n_head = 2,
  })
end

function kinds.language.save(folder, scratch)
  local text = written(scratch .. "/text.txt", ("row your boat\n"):rep(3))
  local tokenizer = etude.Tokenizer.train({ text }, { vocab_size = 262 })
  etude.save_model(folder, gpt2(262), { tokenizer = tokenizer })
end

function kinds.language.answer(model)
  return model
    :predict(etude.tensor({ model.tokenizer:encode("row boat") }, "int64"))
    :narrow(3, 1, 8)
end

function kinds.labelled_text.save(folder, scratch)
  local words = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\njoy\n##s\n"
  local tokenizer = etude.Tokenizer.from_file(written(scratch .. "/vocab.txt", words))
  local reviews = written(scratch .. "/reviews.csv", "text,label\nA joy,good\nToo long,bad\n")
  local dataset =
    data.LabelledText(reviews, { tokenizer = tokenizer, max_length = 8, cache = scratch })
  local model = models.bert({
    vocab_size = 8,
    hidden_size = 4,
    num_hidden_layers = 1,
    num_attention_heads = 2,
    intermediate_size = 4,
    max_position_embeddings = 8,
    task = "classify",
    num_classes = 2,
  })
  -- Large weights, so that the answer depends on the text.
  for _, weight in ipairs(model:parameters()) do
    nn.init.normal_(weight)
  end
  etude.save_model(folder, model, { dataset = dataset })
end

function kinds.labelled_text.answer(model)
  return model:predict("A joys")
end

function kinds.transformers.save(folder)
  etude.export(folder, gpt2(8), { format = "transformers" })
end

function kinds.transformers.answer(model)
  return model:predict(etude.tensor({ { 1, 5, 2 } }, "int64"))
end

return kinds
