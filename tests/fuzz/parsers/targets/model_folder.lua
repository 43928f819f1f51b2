-- Parts: the name of a seed, whose weights and tokenizer stay; etude.json; and program.json.
local etude = require("etude")
local files = require("fuzz.parsers.files")
local made = require("lua.images.made")

local data, models, nn = etude.data, etude.models, etude.nn
local target, saving, using = {}, {}, {}

function saving.table()
  local rows = "size,city,kind\n1.5,Oslo,a\n2,Rome,b\n,Oslo,a\n4,Rome,b\n"
  local dataset = data.Table(files.write("rows.csv", rows), { target = "kind" })
  local model = models.mlp({ inputs = dataset.features, outputs = 2, hidden = { 2 } })
  etude.lora.apply(model, { rank = 1 })
  etude.save_model("table", model, { dataset = dataset })
end

function using.table(model)
  model:predict({ { size = 2.5, city = "Oslo" } })
end

function saving.image()
  files.write(files.empty_folder("photos/a") .. "/1.png", made.png(made.ramp(6, 6)))
  local T = data.transforms
  local transform = { T.Resize(5), T.CenterCrop(4), T.Normalize(0.5, 0.25) }
  local layers = nn.Sequential({
    nn.Conv2d(3, 2, 3, { padding = 1 }),
    nn.BatchNorm2d(2),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Linear(8, 2),
  })
  etude.save_model("image", etude.Classifier(layers), {
    dataset = data.ImageFolder("photos", { transform = transform }),
    classes = { "a", "b" },
  })
end

function using.image(model)
  model:predict("photos/a/1.png")
end

function saving.language()
  local model =
    models.gpt2({ vocab_size = 256, n_positions = 8, n_layer = 1, n_embd = 2, n_head = 1 })
  etude.save_model("language", model, { tokenizer = etude.Tokenizer.bytes() })
end

function using.language(model)
  model:generate("ab", { max_new_tokens = 2, seed = 1 })
end

function target.seeds()
  local seeds = {}
  for number, name in ipairs({ "table", "image", "language" }) do
    saving[name]()
    assert(target.predict_in_c(name), name)
    seeds[number] = { name, files.read(name .. "/etude.json"), files.read(name .. "/program.json") }
  end
  return seeds
end

function target.read(name, manifest, program)
  local use = using[name] or error("no such seed")
  files.write(name .. "/etude.json", manifest)
  files.write(name .. "/program.json", program)
  target.predict_in_c(name)
  use(etude.load_model(name, { program = true }))
  use(etude.load_model(name))
end

return target
