-- What the examples of a page need, and the page leaves to its reader. All fields are optional:
--
--   prepare   a function of the stage, which makes files
--   options   for each `etude run` in turn, further arguments that shorten it
--   around    for each fragment and each block of C or Python in turn, a program in which EXAMPLE
--             stands for it. One in Lua also has the locals of FRAGMENT_LOCALS in examples_spec.lua.
--   hosts     for each fragment in turn, a command in place of `etude run fragment.lua`
--   check     a function of the stage and of all that the examples printed
--   it        stands for `it`, where the page needs more than a build with all libraries
local assert = require("luassert")
local command = require("support.command")
local etude = require("etude")
local manual = require("docs.support.manual")
local path = require("pl.path")
local recipes = require("support.image_recipes")
local sets = require("lua.streaming.support.sets")
local suite = require("support.suite")

local it_if_quick = suite.it_if(not suite.sanitized, "too slow under sanitizers")

local CONTROLLER = path.dirname(suite.command) .. "/tests/scripts/embedding/examples/controller"
local RHYME = "Row, row, row your boat, gently down the stream\n"

local RECIPE = [[
  local etude = require("etude")
  local options = etude.options({ fast = etude.option.boolean({ default = false }) })
  local x = etude.randn({ 16, 2 })
  local samples = etude.data.tensors({ input = x, target = x:argmax(2) })
  local loader = etude.data.Loader(samples, { batch_size = 8 })
  etude.Trainer({
    model = etude.Classifier(etude.nn.Linear(2, 2)),
    train_dataloader = loader,
    eval_dataloader = loader,
    max_duration = "4ba",
    algorithms = { options.fast and etude.algorithms.LabelSmoothing() or nil },
  }):fit()
]]

local function recipe_named(name)
  return function(stage)
    stage:write(name, RECIPE)
  end
end

local function prints(...)
  local patterns = { ... }
  return function(_, output)
    for _, pattern in ipairs(patterns) do
      assert.matches(pattern, output)
    end
  end
end

local settings = {}

settings["README.md"] = { prepare = recipe_named("my_recipe.lua") }

settings["docs/checkpoints.md"] = {
  around = {
    [[
      local function with_head(classes)
        local net = etude.model("Net" .. classes)()
        net.body, net.head = nn.Linear(2, 4), nn.Linear(4, classes)
        return net
      end
      local old, model_with_new_head = with_head(5), with_head(3)
      etude.save(old:state_dict(), "pretrained.safetensors")
      EXAMPLE
      assert(model_with_new_head.body.weight:eq(old.body.weight):long():sum():item() == 8)
    ]],
  },
}

settings["docs/command.md"] = {
  prepare = function(stage)
    stage:photos("photos", 1)
    local classes = { "daisy", "rose", "tulip" }
    etude.save_model(stage.path .. "/flowers", stage:model("vit"), { classes = classes })
    etude.save_model(stage.path .. "/shakespeare", stage:model("gpt2"))
  end,
  check = prints("^name,class,probability\nphotos/", "ROMEO:"),
}

settings["docs/compare.md"] = {
  prepare = recipe_named("train.lua"),
  check = prints("time to target"),
  it = it_if_quick,
}

settings["docs/distributed.md"] = {
  prepare = recipe_named("recipe.lua"),
  around = { "EXAMPLE trainer:fit()" },
  it = suite.it_if(suite.with_mpi, "needs MPI"),
}

settings["docs/embedding.md"] = {
  around = {
    manual.read("tests/docs/support/background_host.c.in"),
    [[
      EXAMPLE
      return etude.Trainer({ model = etude.Regressor(nn.Linear(3, 1)), train_dataloader = loader })
    ]],
    manual.read("tests/docs/support/tensor_host.c.in"),
  },
  hosts = { command.quote(CONTROLLER) .. " fragment.lua 1" },
  check = prints("served\n", "the weight is 0.40\n"), -- 0 - 0.1 * 2 * (0 * 1 - 2) * 1
  it = suite.it_if(not suite.sanitized, "not under sanitizers"),
}

settings["docs/export.md"] = {
  prepare = function(stage)
    stage:write("export.lua", manual.examples(manual.read("docs/export.md"))[1].source)
    stage:shell("etude run export.lua")
  end,
  around = {
    "import json, numpy, onnxruntime\n"
      .. "images = numpy.zeros((5, 3, 32, 32), numpy.float32)\n"
      .. "EXAMPLE\nprint(logits.shape, classes)",
  },
  check = prints("^%(5, 2%) %['cat', 'dog'%]\n$"),
  it = suite.it_with_peers,
}

settings["docs/guides/recipe.md"] = {
  prepare = function(stage)
    stage:write("clothes.lua", manual.examples(manual.read("docs/guides/recipe.md"))[1].source)
  end,
  options = { "duration=1ba", "duration=1ba" },
  check = function(stage)
    assert.matches("first.*gentle", stage:read("report.html"))
  end,
  it = it_if_quick,
}

settings["docs/images.md"] = {
  prepare = function(stage)
    stage:photos("photos", 5)
  end,
  around = { "EXAMPLE for batch in loader:batches() do print(batch.input:describe()) end" },
  check = prints("float32%[8, 3, 224, 224%]"),
}

settings["docs/mds.md"] = {
  prepare = function(stage)
    stage:photos("photos/train", 2)
    stage:photos("photos/val", 1)
    stage:write("corpus/rhyme.txt", RHYME:rep(50))
    stage:publish("gpt2", "gpt2")
  end,
  around = { "EXAMPLE assert(#rows == 2 and #rows:get(2).target == 1024)" },
}

settings["docs/models.md"] = {
  prepare = function(stage)
    stage:publish("timm/resnet50.a1_in1k", "resnet")
  end,
  around = { "EXAMPLE assert(model.options.num_classes == 11)" },
  it = it_if_quick,
}

settings["docs/pretrained.md"] = {
  prepare = function(stage)
    stage:publish("timm/resnet18.a1_in1k", "vit")
    stage:publish("google-bert/bert-base-uncased", "bert")
    stage:publish("openai-community/gpt2", "gpt2")
  end,
  around = { "EXAMPLE assert(flowers.classes[2] == 'rose' and #sentiment.loaded.new > 0)" },
}

settings["docs/profiling.md"] = {
  around = {
    [[
      local profiler, callback = etude.Profiler({ warmup = 1, active = 2 }), {}
      function callback.batch_start()
        EXAMPLE
      end
      etude.Trainer({
        model = model, train_dataloader = loader, max_duration = "1ep",
        callbacks = { callback }, profiler = profiler,
      }):fit()
      print(profiler:summary())
    ]],
  },
  check = prints("tokenize"),
}

settings["docs/reports.md"] = {
  prepare = function(stage)
    stage:write(
      "cutmix/metrics.jsonl",
      '{"format":"etude-log","version":1,"run_name":"cutmix"}\n'
        .. '{"step":1,"time":0.5,"metrics":{"loss/train/total":0.25}}\n'
    )
  end,
  check = function(stage)
    assert.matches("baseline.*cutmix", stage:read("compare.html"))
  end,
}

settings["docs/schedulers.md"] = {
  around = {
    [[
      EXAMPLE
      etude.Trainer({
        model = model, train_dataloader = loader, max_duration = "4ba",
        schedulers = inverse_square_root,
      }):fit()
      assert(trainer.state.optimizers[1].param_groups[1].lr == 0.1 / 2)
    ]],
  },
}

settings["docs/stores.md"] = {
  around = { "EXAMPLE trainer:fit({ duration = '1ep' })" },
  check = function(stage)
    assert.is_true(path.isfile(stage.server.files .. "/my-bucket/runs/first/metrics.jsonl"))
  end,
}

settings["docs/streaming.md"] = {
  prepare = function(stage)
    stage:photos("photos/train", 2)
    sets.numbers(stage.server.files .. "/corpora/web", 40)
    sets.numbers(stage.server.files .. "/corpora/books", 40)
  end,
  around = {
    "EXAMPLE for batch in loader:batches() do print(batch.input:describe()) end",
    "EXAMPLE assert(#mixture == 10000000)",
  },
  check = prints("float32%[4, 3, 224, 224%]"),
}

settings["docs/tokenizers.md"] = {
  prepare = function(stage)
    stage:publish("openai-community/gpt2", "gpt2")
    stage:write("train.txt", RHYME)
  end,
  around = {
    "EXAMPLE",
    "EXAMPLE assert(Tokenizer.from_pretrained('my-tokenizer').vocab_size > 256)",
  },
  check = prints("^Hello world\n"),
}

settings["docs/recipes/bert.md"] = {
  prepare = function(stage)
    stage:publish("google-bert/bert-base-uncased", "bert")
    stage:write("sst2/train.tsv", "sentence\tlabel\n" .. ("un un\t0\ncafe\t1\n"):rep(8))
    stage:write("sst2/dev.tsv", "sentence\tlabel\nun un\t0\ncafe\t1\n")
    stage:write("new-reviews.txt", "unable\n")
  end,
  options = { "duration=2ba" },
  check = prints("\nnew%-reviews.txt:1,[01],"),
}

settings["docs/recipes/cifar.md"] = {
  prepare = function(stage)
    stage:photos("cifar10/train", 2)
    stage:photos("cifar10/test", 1)
    stage:photos("new-images", 1)
  end,
  options = { "duration=2ba width=4" },
  check = prints("\nnew%-images/rose/"),
  it = it_if_quick,
}

settings["docs/recipes/diffusion.md"] = {
  options = { "duration=1ba batch_size=2 width=4 sample_steps=1 rows=1 eval_batches=1" },
  around = {
    [[
      EXAMPLE
      local images = data.tensors({ input = etude.rand({ 2, 1, 8, 8 }) })
      local memory = loggers.InMemory()
      etude.Trainer({
        model = etude.models.diffusion({ image_size = 8, width = 4, steps = 4 }),
        train_dataloader = data.Loader(images, { batch_size = 2 }), max_duration = "1ba",
        callbacks = { LogSamples({ interval = "1ba" }) }, loggers = { memory },
      }):fit()
      assert(next(memory.images))
    ]],
  },
  check = prints("samples: runs/diffusion/samples.png"),
  it = it_if_quick,
}

settings["docs/recipes/photos.md"] = {
  prepare = function(stage)
    stage:publish("timm/resnet18.a1_in1k", "vit")
    stage:photos("flowers", 5)
    stage:photos("new-photos", 1)
  end,
  check = function(stage, output)
    assert.matches("\nnew%-photos/rose/", stage:read("labels.csv"))
    assert.matches("name,class,probability\nflowers/", output)
  end,
}

settings["docs/recipes/published.md"] = {
  prepare = function(stage)
    stage:photos("flowers/train", 8)
    stage:photos("flowers/val", 1)
  end,
  options = { "duration=1ba" },
  check = prints("model: runs/resnet50%-mild%-small/model"),
  it = it_if_quick,
}

settings["docs/recipes/segmentation.md"] = {
  prepare = function(stage)
    stage:publish("timm/resnet50.a1_in1k", "resnet")
    local mask = etude.tensor({ 0, 1, 1, 11 }, "uint8"):expand({ 1, 4, 4 }):clone()
    for _, name in ipairs({ "train/%s/1.png", "train/%s/2.png", "val/%s/3.png" }) do
      recipes.write_image(stage.folder, "camvid/" .. name:format("images"), etude.rand({ 3, 4, 4 }))
      recipes.write_image(stage.folder, "camvid/" .. name:format("masks"), mask)
    end
    recipes.write_image(stage.folder, "new-images/4.png", etude.rand({ 3, 4, 4 }))
  end,
  options = { "duration=1ba batch_size=2 crop=32 head_width=4" },
  check = prints("\nnew%-images/4.png,found/"),
  it = it_if_quick,
}

settings["docs/recipes/table.md"] = {
  prepare = function(stage)
    local rows = { "species,mass" }
    for row = 1, 10 do
      table.insert(rows, ("Adelie,%d\nGentoo,%d"):format(3000 + 10 * row, 5000 + 10 * row))
    end
    stage:write("penguins.csv", table.concat(rows, "\n"))
    stage:write("new-penguins.csv", "mass\n5055\n")
  end,
  check = prints("\nnew%-penguins.csv:2,Gentoo,"),
}

settings["docs/recipes/text.md"] = {
  prepare = function(stage)
    stage:write("tinyshakespeare.txt", RHYME:rep(20))
    stage:publish("openai-community/gpt2", "gpt2")
    local lines = {}
    for number = 1, 10 do
      lines[number] = ('{"question": "%d + 1?", "answer": " %d"}\n'):format(number, number + 1)
    end
    stage:write("answers.jsonl", table.concat(lines))
  end,
  options = { "duration=2ba layers=1 width=8 heads=1 length=16 interval=1dur", "interval=1dur" },
  check = prints("ROMEO:", "runs/tuned/model"),
  it = it_if_quick,
}

return settings
