local command = require("support.command")
local etude = require("etude")
local export = require("etude.pretrained.export")
local native = require("etude.native")
local tables = require("etude.tables")
local tiny = require("lua.pretrained.support.tiny")

local from_pretrained = etude.models.from_pretrained

describe("from_pretrained", function()
  local root, folder

  local function publish(family, options)
    local model = tiny.model(family, options)
    root:remove() -- an export that has been edited is no longer Etude's to replace
    export.transformers(model, folder)
    return model
  end

  local function edit_tensors(edit)
    local tensors = etude.load(folder .. "/model.safetensors")
    etude.save(edit(tensors) or tensors, folder .. "/model.safetensors")
  end

  local function write_json(name, value)
    root:write("model/" .. name, native.write_checkpoint_json(value))
  end

  local function edit_config(changes)
    write_json(
      "config.json",
      tables.merge(native.decode_json(root:read("model/config.json")), changes)
    )
  end

  local function refuses(message, options)
    assert.error_matches(function()
      from_pretrained(folder, options)
    end, message)
  end

  local function assert_loads_as(model)
    local loaded, batch = from_pretrained(folder), tiny.batch(model)
    assert.are.same(model(batch):totable(), loaded(batch):totable())
    return loaded
  end

  before_each(function()
    root = command.temporary_folder()
    folder = root.path .. "/model"
  end)

  after_each(function()
    root:remove()
  end)

  it("row 22: a renamed tensor fails the load by name, and a new head must be declared", function()
    publish("vit")
    edit_tensors(function(tensors)
      tensors["vit.layernorm.gain"], tensors["vit.layernorm.weight"] =
        tensors["vit.layernorm.weight"], nil
    end)
    local message = "missing: vit.layernorm.weight; unexpected: vit.layernorm.gain"
    refuses(message)
    refuses(message, { num_classes = 5 })

    publish("bert")
    refuses("missing: .*classifier.weight.*A new head is declared with", { task = "classify" })
    local model = from_pretrained(folder, { classes = { "no", "maybe", "yes" } })
    assert.are.same({ 1, 3 }, model(model:example()):shape())
    assert.are.same({ "no", "maybe", "yes" }, model.classes)
    assert.are.same({
      "bert.pooler.dense.weight",
      "bert.pooler.dense.bias",
      "classifier.weight",
      "classifier.bias",
    }, model.loaded.new)
    assert.are.equal("cls.predictions.bias", model.loaded.skipped[1])
    assert.are.equal(#model:parameters() - 4, #model.loaded.loaded)
  end)

  it("names a tensor of the wrong shape or type", function()
    publish("gpt2")
    refuses(
      "misshapen: transformer.wpe.weight is %[16, 16%] and not %[32, 16%]",
      { n_positions = 32 }
    )
    edit_tensors(function(tensors)
      tensors["transformer.ln_f.bias"] = tensors["transformer.ln_f.bias"]:long()
    end)
    refuses("transformer.ln_f.bias holds int64")
  end)

  it("draws a declared head anew, and forgets the old classes", function()
    local old = tiny.model("vit")
    old.classes = { "a", "b", "c" }
    export.transformers(old, folder)
    assert.are.same(old.classes, assert_loads_as(old).classes)
    local model = from_pretrained(folder, { num_classes = 3 })
    assert.is_nil(model.classes)
    assert.are.same({ "classifier.bias", "classifier.weight" }, model.loaded.skipped)
    assert.are_not.same(old.head.weight:totable(), model.head.weight:totable())
    assert.are.same(old.norm.weight:totable(), model.norm.weight:totable())
  end)

  it("draws no weight that it loads", function()
    publish("bert")
    etude.synchronize()
    local before = etude.stats().tasks_run
    from_pretrained(folder)
    assert.are.equal(before, etude.stats().tasks_run)
  end)

  it("reads older files' names, masks and copies of tied tensors", function()
    local gpt = publish("gpt2")
    edit_tensors(function(tensors)
      local old = {
        ["h.0.attn.bias"] = etude.ones({ 1, 1, 16, 16 }),
        ["lm_head.weight"] = tensors["transformer.wte.weight"],
      }
      for name, tensor in pairs(tensors) do
        old[name:gsub("^transformer.", "")] = tensor
      end
      return old
    end)
    assert.are.same({ "lm_head.weight", "h.0.attn.bias" }, assert_loads_as(gpt).loaded.skipped)
    edit_tensors(function(tensors)
      tensors["lm_head.weight"] = tensors["lm_head.weight"] + 1
    end)
    refuses("lm_head.weight differs from wte.weight")

    local bert = publish("bert")
    edit_tensors(function(tensors)
      local name = "bert.embeddings.LayerNorm."
      tensors[name .. "gamma"], tensors[name .. "weight"] = tensors[name .. "weight"], nil
    end)
    assert_loads_as(bert)
  end)

  it("reads 16-bit shards as float32, but none from outside the folder", function()
    local model, shard_of, shards = publish("bert"), {}, { first = {}, second = {} }
    for name, tensor in pairs(etude.load(folder .. "/model.safetensors")) do
      shard_of[name] = name:find("layer.1") and "first" or "second"
      shards[shard_of[name]][name] = tensor:bfloat16()
    end
    for name, tensors in pairs(shards) do
      etude.save(tensors, folder .. "/" .. name)
    end
    os.remove(folder .. "/model.safetensors")
    write_json("model.safetensors.index.json", { weight_map = shard_of })
    assert_loads_as(model:to("bfloat16"):to("float32"))
    write_json("model.safetensors.index.json", { weight_map = { a = "../model/first" } })
    refuses("must be a path inside the model's folder")
  end)

  it("gives a model in eval mode, which a Trainer trains in train mode", function()
    publish("gpt2")
    local model, modes = from_pretrained(folder, { dropout = 0.25 }), {}
    assert.is_false(model.h[2].attn.attend.training)
    assert.are.same({ 0.25, 0.25 }, { model.drop.p, model.h[2].attn.attend.dropout })
    local before, ids = model.wte.weight:totable(), tiny.batch(model).input
    local function forward_has_run()
      modes[#modes + 1] = model.h[2].attn.attend.training
    end
    etude
      .Trainer({
        model = model,
        train_dataloader = etude.data.Loader(
          etude.data.tensors({ input = ids, target = ids }),
          { batch_size = 2 }
        ),
        max_duration = "1ba",
        callbacks = { { after_forward = forward_has_run } },
      })
      :fit()
    assert.are.same({ true }, modes)
    assert.are_not.same(before, model.wte.weight:totable())
  end)

  it("refuses by name the settings that it lacks", function()
    for _, row in ipairs({
      { "gpt2", "scale_attn_by_inverse_layer_idx", true },
      { "gpt2", "activation_function", "gelu" },
      { "gpt2", "model_type", "llama" },
      { "gpt2", "architecture", "resnet50d" },
      { "bert", "position_embedding_type", "relative_key" },
      { "bert", "quantization_config", { bits = 4 } },
      { "vit", "hidden_act", "quick_gelu" },
      { "vit", "hidden_dropout_prob", 0.1 },
    }) do
      publish(row[1])
      edit_config({ [row[2]] = row[3] })
      refuses(("config.json: %s = .* is not implemented"):format(row[2]))
    end
  end)

  it("explains mistaken options and unusable files", function()
    publish("gpt2")
    refuses("did you mean 'dropout'", { dropuot = 0 })
    refuses("did you mean 'revision'", { revison = "main" })
    refuses("has no classes", { num_classes = 2 })
    root:write("model/model.safetensors", "version https://git-lfs.github.com/spec/v1\n")
    refuses("is a Git LFS pointer")
    os.rename(folder .. "/model.safetensors", folder .. "/pytorch_model.bin")
    refuses("only in pytorch_model.bin, a pickle")
    root:write(
      "model/config.json",
      "\xEF\xBB\xBF" .. '{"model_type": "gpt2", "n_layer": "two"}\r\n'
    )
    refuses("config.json: n_layer must be an integer")
  end)

  it("reads timm's preprocessing and class names", function()
    local model = tiny.model("vit", { qkv_bias = true })
    write_json("config.json", {
      architecture = "vit_tiny_patch16_224",
      num_classes = 3,
      label_names = { "a", "b", "c" },
      model_args = { img_size = 32, patch_size = 8, embed_dim = 16, depth = 2, num_heads = 2 },
      pretrained_cfg = {
        input_size = { 3, 32, 32 },
        crop_pct = 0.9,
        mean = 0.5,
        std = { 1, 2, 3 },
      },
    })
    etude.save(model:state_dict(), folder .. "/model.safetensors")
    local loaded = assert_loads_as(model)
    assert.are.same({ "a", "b", "c" }, loaded.classes)
    assert.are.same({
      { name = "Resize", size = 35, interpolation = "bicubic" },
      { name = "CenterCrop", size = 32 },
      { name = "Normalize", mean = { 0.5, 0.5, 0.5 }, std = { 1, 2, 3 } },
    }, loaded.preprocessing.transforms)
  end)

  it("reads each of Transformers' image processors by its own rules", function()
    publish("vit")
    for processor, sizes in pairs({
      ViTFeatureExtractor = { { 28, 28 } },
      ConvNextImageProcessorFast = { 32, 28 },
      BitImageProcessor = { 28, 224 },
    }) do
      write_json(
        "preprocessor_config.json",
        { image_processor_type = processor, size = 28, do_normalize = false }
      )
      local transforms = from_pretrained(folder).preprocessing.transforms
      assert.are.same(sizes, { transforms[1].size, transforms[2] and transforms[2].size })
    end
  end)
end)
