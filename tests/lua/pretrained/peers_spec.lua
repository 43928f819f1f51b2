local command = require("support.command")
local comparison = require("lua.pretrained.support.comparison")
local etude = require("etude")
local export = require("etude.pretrained.export")
local native = require("etude.native")
local suite = require("support.suite")
local tiny = require("lua.pretrained.support.tiny")

local PHOTOS = suite.data .. "/photos/imagenet/"
local PHOTO = PHOTOS .. "n02391049_zebra.JPEG"
local CLASSES = { "cat", "d\u{F6}g", 'a "bird"' }
local NORMALIZE = { name = "Normalize", mean = { 0.4, 0.5, 0.6 }, std = { 0.3, 0.2, 0.25 } }

local function pixels_of(preprocessing, path)
  return require("etude.preprocessing.image")(preprocessing):batches({ path }, 1)().input
end

local function with(model, fields)
  for name, value in pairs(fields) do
    model[name] = value
  end
  return model
end

local function for_images(model, transforms)
  local preprocessing = { kind = "image", channels = 3, transforms = transforms }
  return with(model, { classes = CLASSES, preprocessing = preprocessing })
end

local function adapted(model)
  etude.lora.apply(model, { rank = 2, alpha = 6 })
  for _, adapter in pairs(etude.lora.state_dict(model)) do
    adapter:normal_(0, 0.2)
  end
  return model
end

local function models_to_export()
  local squash = { name = "Resize", size = { 32, 32 }, interpolation = "bilinear" }
  local resize = { name = "Resize", size = 40, interpolation = "bicubic" }
  return {
    gpt2 = with(tiny.model("gpt2"), { tokenizer = etude.Tokenizer.bytes() }),
    gpt2_untied = tiny.model("gpt2", { tie_embeddings = false, activation = "squared_relu" }),
    gpt2_lora = adapted(tiny.model("gpt2")),
    bert_masked = tiny.model("bert"),
    bert_classify = with(
      tiny.model("bert", { task = "classify", num_classes = 3 }),
      { classes = CLASSES }
    ),
    bert_regression = tiny.model("bert", { task = "classify", num_classes = 1 }),
    vit = for_images(tiny.model("vit"), { squash, NORMALIZE }),
    vit_lora = adapted(tiny.model("vit", { qkv_bias = true })),
    resnet = for_images(
      tiny.model("resnet"),
      { resize, { name = "CenterCrop", size = 32 }, NORMALIZE }
    ),
  }
end

describe("beside Transformers and timm", function()
  local folder, exported

  lazy_setup(function()
    if suite.peers then
      etude.seed(0)
      folder, exported = command.temporary_folder(), models_to_export()
      for _, name in ipairs(require("etude.tables").sorted_keys(exported)) do
        local case = folder.path .. "/exports/" .. name
        export.transformers(exported[name], case .. "/model")
        etude.save(tiny.batch(exported[name]), case .. "/batch.safetensors")
      end
      comparison.run_peer("tiny", folder.path, PHOTO)
    end
  end)

  lazy_teardown(function()
    if folder then
      folder:remove()
    end
  end)

  for name in
    ("gpt2 gpt2_untied_sharded bert_masked bert_classify vit resnet timm_resnet timm_vit"):gmatch(
      "%S+"
    )
  do
    suite.it_with_peers(("their %s gives their logits and gradients"):format(name), function()
      local case = folder.path .. "/" .. name
      local model = etude.models.from_pretrained(case .. "/model")
      local of_logits, of_gradients, worst = comparison.errors(model, case)
      assert.is_near(0, of_logits, 1e-5)
      assert.is_near(0, of_gradients, 1e-3, worst)
    end)
  end

  suite.it_with_peers("Transformers gives our logits from our exports", function()
    for name, model in pairs(exported) do
      local case = folder.path .. "/exports/" .. name
      local logits = model(etude.load(case .. "/batch.safetensors"))
      local theirs = etude.load(case .. "/run.safetensors").logits
      assert.is_near(0, comparison.error_of(logits, theirs), 1e-5, name)
    end
  end)

  suite.it_with_peers("Transformers reads our classes, tokenizer and preprocessing", function()
    for _, name in ipairs({ "bert_classify", "vit", "resnet" }) do
      assert.are.same(
        CLASSES,
        native.decode_json(folder:read("exports/" .. name .. "/labels.json"))
      )
    end
    local function run_of(name)
      return etude.load(("%s/exports/%s/run.safetensors"):format(folder.path, name))
    end
    assert.are.same(exported.gpt2.tokenizer:encode("Hi you"), run_of("gpt2").ids:totable())
    for _, name in ipairs({ "vit", "resnet" }) do
      local ours = pixels_of(exported[name].preprocessing, PHOTO)
      assert.is_near(0, (ours - run_of(name).pixels):abs():mean():item(), 0.01, name)
    end
  end)
end)

describe("with published weights", function()
  -- The labels that timm and Transformers give where they are wrong.
  local TABBY, TEAPOT = "n02123045_tabby.JPEG", "n04398044_teapot.JPEG"
  local MISTAKES = {
    ["timm/resnet18.a1_in1k"] = { [TABBY] = 285 },
    ["timm/resnet50.a1_in1k"] = { [TABBY] = 285 },
    ["google/vit-base-patch16-224"] = { [TABBY] = 700, [TEAPOT] = 899 },
  }

  local function classifies_the_photos(name)
    local model, count = etude.models.from_pretrained(name), 0
    local _ <close> = etude.no_grad()
    for line in io.lines(PHOTOS .. "labels.csv") do
      local file, label = line:match("^(.-),(%d+),")
      if file then
        local logits = model({ input = pixels_of(model.preprocessing, PHOTOS .. file) })
        assert.are.equal(MISTAKES[name][file] or tonumber(label), logits:argmax(2):item(), file)
        count = count + 1
      end
    end
    assert.are.equal(10, count)
    return model
  end

  suite.it_with_peers("ResNet-18 and its preprocessing know the ImageNet photos", function()
    classifies_the_photos("timm/resnet18.a1_in1k")
  end)

  suite.it_long_with_peers("ResNet-50 and ViT know them too, and ViT names the classes", function()
    classifies_the_photos("timm/resnet50.a1_in1k")
    assert.are.equal("zebra", classifies_the_photos("google/vit-base-patch16-224").classes[341])
  end)

  for _, name in ipairs({
    "timm/resnet18.a1_in1k",
    "timm/resnet50.a1_in1k",
    "openai-community/gpt2",
    "google-bert/bert-base-uncased",
    "google/vit-base-patch16-224",
  }) do
    suite.it_long_with_peers(name .. " gives PyTorch's logits and gradients", function()
      local case <close> = command.temporary_folder()
      comparison.run_peer("published", case.path, name)
      local model = etude.models.from_pretrained(name)
      local of_logits, of_gradients, worst = comparison.errors(model, case.path)
      print(("%s: logits %.1e, gradients %.1e in %s"):format(name, of_logits, of_gradients, worst))
      assert.is_near(0, of_logits, 1e-4)
      assert.is_near(0, of_gradients, name:find("^timm/") and 1e-4 or 1e-3, worst)
    end)
  end
end)
