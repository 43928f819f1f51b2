local command = require("support.command")
local dir = require("pl.dir")
local etude = require("etude")
local export = require("etude.pretrained.export")
local tiny = require("lua.pretrained.support.tiny")

describe("export.transformers", function()
  local root, folder

  local function refuses(model, message)
    assert.error_matches(function()
      export.transformers(model, folder)
    end, message)
  end

  local function reloaded(model)
    export.transformers(model, folder)
    local loaded, batch = etude.models.from_pretrained(folder), tiny.batch(model)
    assert.is_near(0, (model(batch) - loaded(batch)):abs():max():item(), 1e-5)
    return loaded
  end

  before_each(function()
    root = command.temporary_folder()
    folder = root.path .. "/out"
  end)

  after_each(function()
    root:remove()
  end)

  it("keeps the preprocessing, and a head that was replaced by hand", function()
    local model = tiny.fresh("resnet"):eval()
    model.fc, model.classes = etude.nn.Linear(512, 2), { "in", "out" }
    local transforms = {
      { name = "Resize", size = 40, interpolation = "bicubic" },
      { name = "CenterCrop", size = { 32, 30 } },
    }
    model.preprocessing = { kind = "image", channels = 3, transforms = transforms }
    local loaded = reloaded(model)
    assert.are.same(model.preprocessing, loaded.preprocessing)
    assert.are.same(model.classes, loaded.classes)
  end)

  it("merges adapters in the copy, and not in the model", function()
    local model = tiny.model("gpt2")
    etude.lora.apply(model, { rank = 2, alpha = 6 })
    local layer = model.h[1].mlp.c_fc
    layer.lora_B:detach():normal_(0, 0.2)
    local before = layer.weight:totable()
    assert.is_nil(reloaded(model).h[1].mlp.c_fc.lora_A)
    assert.are.same(before, layer.weight:totable())
    assert.is_not_nil(layer.lora_A)
  end)

  it("refuses by name what Transformers cannot express, and writes nothing", function()
    refuses(tiny.fresh("gpt2", { positions = "rotary" }), "cannot express positions = 'rotary'")
    refuses(tiny.fresh("resnet", { depth = 20 }), "cannot express depth = 20")
    refuses(etude.models.mnist(), "only gpt2, bert, vit and resnet")
    for message, change in pairs({
      ["'h.1.attn.attend' has alibi = true"] = function(model)
        model.h[2].attn.attend.alibi = true
      end,
      ["'wpe' has been removed"] = function(model)
        model.wpe = nil
      end,
      ["'h.0.mlp.act' is a ReLU in place of a GELU"] = function(model)
        model.h[1].mlp.act = etude.nn.ReLU()
      end,
      ["'h.0.mlp.act' has options"] = function(model)
        model.h[1].mlp.act = etude.nn.GELU()
      end,
      ["'ln_f' has Doubled"] = function(model)
        etude.surgery.extend(model.ln_f, etude.surgery.mixin("Doubled"))
      end,
      ["'ln_f.gate' is an added tensor"] = function(model)
        model.ln_f.gate = etude.nn.Parameter(etude.ones({ 1 }))
      end,
    }) do
      local model = tiny.fresh("gpt2")
      change(model)
      refuses(model, message)
    end
    assert.are.same({}, dir.getdirectories(root.path))
  end)

  it("replaces an earlier export only when the new one is whole, and nothing else", function()
    local model = tiny.model("gpt2")
    export.transformers(tiny.model("bert"), folder .. "/")
    model.tokenizer = {
      save = function()
        error("the disk is full")
      end,
    }
    refuses(model, "the disk is full")
    assert.are.equal("bert", etude.models.from_pretrained(folder).family)
    model.tokenizer = nil
    assert.are.equal("gpt2", reloaded(model).family)
    assert.are.same({ folder }, dir.getdirectories(root.path))
  end)

  it("keeps other files in an earlier export, and drops that export's own", function()
    local model = tiny.model("gpt2")
    export.transformers(model, folder, { tokenizer = etude.Tokenizer.bytes() })
    root:write("out/notes/today.txt", "mine")
    assert.is_nil(reloaded(model).tokenizer)
    assert.are.equal("mine", root:read("out/notes/today.txt"))

    root:write("out/tokenizer.json", "mine too")
    model.tokenizer = etude.Tokenizer.bytes()
    refuses(model, "holds a 'tokenizer.json' that is not Etude's")
    assert.are.equal("mine too", root:read("out/tokenizer.json"))
    assert.are.same({ folder }, dir.getdirectories(root.path))
  end)

  it("leaves alone a model that somebody else has saved", function()
    root:write("out/config.json", "theirs")
    etude.save({ weight = etude.ones({ 1 }) }, folder .. "/model.safetensors")
    refuses(tiny.model("gpt2"), "is no earlier export of this kind")
    assert.are.equal("theirs", root:read("out/config.json"))
  end)

  it("takes classes, preprocessing and tokenizer before the model's own", function()
    local model = tiny.model("vit")
    model.classes = { "x", "y", "z" }
    local transforms = { { name = "Resize", size = { 32, 32 }, interpolation = "bilinear" } }
    local preprocessing = { kind = "image", channels = 3, transforms = transforms }
    export.transformers(
      model,
      folder,
      { classes = { "a", "b", "c" }, preprocessing = preprocessing }
    )
    local loaded = etude.models.from_pretrained(folder)
    assert.are.same({ "a", "b", "c" }, loaded.classes)
    assert.are.same(preprocessing, loaded.preprocessing)
  end)

  it("refuses a limit on the long side, which the image processor would drop", function()
    local model = tiny.model("resnet")
    local transforms = { { name = "Resize", size = 32, max_size = 40 } }
    model.preprocessing = { kind = "image", transforms = transforms }
    refuses(model, "cannot express the max_size")
  end)

  it("writes a head that merging has untied as one of its own", function()
    local model = tiny.model("gpt2")
    model.lm_head = etude.nn.Linear(16, 300, { bias = false })
    model.lm_head.weight = model.wte.weight
    etude.lora.apply(model, { targets = "lm_head" })
    model.lm_head.lora_B:detach():normal_(0, 0.2)
    assert.is_false(reloaded(model).options.tie_embeddings)
    etude.lora.merge(model)
    assert.are.equal("untie", etude.surgery.record(model)[1].name)
    assert.is_false(reloaded(model).options.tie_embeddings)
  end)

  it("gives back running statistics as buffers", function()
    local model = tiny.model("resnet")
    local loaded = reloaded(model)
    assert.are.equal(#model:buffers(), #loaded:buffers())
    assert.are.equal(#model:parameters(), #loaded:parameters())
  end)
end)
