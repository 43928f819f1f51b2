local cases = require("lua.serving.support.cases")
local command = require("support.command")
local dir = require("pl.dir")
local etude = require("etude")
local native = require("etude.native")
local runs = require("support.runs")
local suite = require("support.suite")

local nn = etude.nn

describe("a model folder", function()
  local root, path

  before_each(function()
    etude.seed(0)
    root = command.temporary_folder()
    path = root.path .. "/model"
  end)

  after_each(function()
    root:remove()
  end)

  local function save_gpt()
    local model = etude.models.gpt2(cases.GPT2):eval()
    etude.save_model(path, model, { tokenizer = etude.Tokenizer.bytes() })
    return model
  end

  it("gives back each family as itself, and as a program", function()
    for _, case in ipairs(cases.models(suite.long)) do
      etude.save_model(path, case.model, case.options)
      local batch, loaded = case.batches[2], etude.load_model(path)
      local expected = case.model:predict(batch)
      assert.are.equal(case.model.family, loaded.family)
      assert.is_nil(cases.mismatch(expected, loaded(batch), 1e-6), case.name)
      local traced = etude.load_model(path, { program = true })
      assert.is_nil(cases.mismatch(expected, traced(batch), 1e-5), case.name)
    end
  end)

  it("runs a user's own model in a process that has never seen its class", function()
    local model, batch = cases.Own(), cases.own_batch(3, 9)
    etude.save_model(path, model, { example = cases.own_batch(1, 4), classes = { "no", "yes" } })
    etude.save(batch, root.path .. "/batch")
    local status, stdout, stderr = command.run_source(
      [[local etude = require("etude")
        local model = etude.load_model("model")
        etude.save(model:predict(etude.load("batch")), "outputs")
        print(model.classes[2])]],
      { cwd = root.path }
    )
    assert.are.same({ 0, "yes\n" }, { status, stdout }, stderr)
    assert.is_nil(cases.mismatch(model:predict(batch), etude.load(root.path .. "/outputs"), 1e-6))
  end)

  it("replays recorded surgery, and keeps a change by hand as a program", function()
    local model, ids = etude.models.gpt2(cases.GPT2):eval(), etude.randint(0, 50, { 2, 5 })
    etude.lora.apply(model)
    etude.save_model(path, cases.disturbed(model))
    assert.is_not_nil(etude.load_model(path).h[1].mlp.c_fc.lora_B)
    assert.is_nil(cases.mismatch(model:predict(ids), etude.load_model(path):predict(ids), 0))

    model.h[1].mlp.act = nn.ReLU()
    local warnings = runs.warnings(function()
      etude.save_model(path, model)
    end)
    assert.matches("changed by hand", warnings[1])
    assert.is_nil(cases.mismatch(model:predict(ids), etude.load_model(path):predict(ids), 1e-6))
  end)

  it("can be saved again with other class names", function()
    local options = { example = { input = etude.ones({ 1, 2 }) }, classes = { "a", "b" } }
    etude.save_model(path, etude.Classifier(nn.Linear(2, 2)), options)
    etude.save_model(path, etude.load_model(path), { classes = { "c", "d" } })
    assert.are.same({ "c", "d" }, etude.load_model(path).classes)
  end)

  it("is refused if the classes that are named are not the model's", function()
    local scratch <close> = command.temporary_folder()
    local options = { example = { input = etude.ones({ 1, 2 }) }, classes = { "a", "b" } }
    assert.error_matches(function()
      etude.save_model(scratch.path .. "/model", etude.Classifier(etude.nn.Linear(2, 3)), options)
    end, "the model has 3 outputs, but 2 classes are named")
  end)

  it("leaves out class names that a model carries but does not predict", function()
    local scratch <close> = command.temporary_folder()
    local embedding = etude.Regressor(etude.nn.Linear(2, 3))
    embedding.classes = { "a", "b" }
    etude.save_model(
      scratch.path .. "/model",
      embedding,
      { example = { input = etude.ones({ 1, 2 }) } }
    )
    assert.is_nil(etude.load_model(scratch.path .. "/model").classes)
  end)

  it("holds a diffusion model's denoiser, though its data are clean images", function()
    local model = etude.models.diffusion({ image_size = 8, width = 4 })
    local images = etude.data.tensors({ input = etude.rand({ 2, 1, 8, 8 }) })
    etude.save_model(path, cases.disturbed(model), { dataset = images })
    local traced, example = etude.load_model(path, { program = true }), model:example()
    assert.is_nil(cases.mismatch(model(example), traced(example), 1e-5))
  end)

  it("is refused for a model whose example takes a branch that tracing missed", function()
    local model = cases.Function(function(batch)
      return #batch.input == 1 and batch.input or -batch.input
    end)
    assert.error_matches(function()
      etude.save_model(path, model, { example = { input = etude.ones({ 1, 2 }) } })
    end, "does forward branch on a size")
    assert.are.same({}, dir.getdirectories(root.path))
  end)

  it("replaces its own files, keeps the user's, and follows a link", function()
    save_gpt()
    root:write("model/README.md", "mine")
    assert(native.replace_link(root.path .. "/link", "model") == nil)
    etude.save_model(root.path .. "/link/", nn.ReLU(), { example = etude.ones({ 1, 2 }) })
    local files = { "README.md", "etude.json", "model.safetensors", "program.json" }
    for index, name in ipairs(files) do
      files[index] = path .. "/" .. name
    end
    local found = dir.getfiles(path)
    table.sort(found)
    assert.are.same(files, found)
    local entries = native.folder_entries(root.path)
    assert.are.same({ link = "link", model = "folder" }, entries)
  end)

  it("never takes the place of another's files", function()
    root:write("model/model.safetensors", "theirs")
    assert.error_matches(save_gpt, "is no earlier export of this kind")
    root:write("model/etude.json", '{"theme": "dark"}')
    assert.error_matches(save_gpt, "does not describe a model of Etude's")
    assert.are.equal("theirs", root:read("model/model.safetensors"))
    path = root:write("file", "mine")
    assert.error_matches(save_gpt, "a file has that name")
  end)

  it("opens with a byte-order mark and CRLF in its JSON", function()
    local model = save_gpt()
    for _, name in ipairs({ "model/etude.json", "model/program.json" }) do
      root:write(name, "\u{FEFF}" .. root:read(name):gsub("\n", "\r\n"))
    end
    assert.are.same(model.options, etude.load_model(path).options)
  end)

  local function replacing(pattern, replacement)
    return function(text)
      local changed, count = text:gsub(pattern, replacement, 1)
      return assert(count == 1) and changed
    end
  end

  local function halved(text)
    return text:sub(1, #text // 2)
  end

  local function last_byte_flipped(text)
    return text:sub(1, -2) .. string.char(text:byte(-1) ~ 1)
  end

  for _, damage in ipairs({
    { "etude.json", nil, "is no model folder" },
    { "etude.json", halved, "etude.json" },
    { "etude.json", replacing(".*", "[1]"), "does not describe a model" },
    { "etude.json", replacing(".*", ("["):rep(100000)), "etude.json" },
    { "etude.json", replacing('"version": ?1', '"version":2'), "needs a newer Etude" },
    { "etude.json", replacing('"gpt2"', '"../../os"'), "../../os" },
    { "etude.json", replacing('"gpt2"', '"from_pretrained"'), "must be a string" },
    { "etude.json", replacing('"n_layer": ?2', '"n_layer":1'), "has no place for 'h.1" },
    { "etude.json", replacing('"n_layer": ?2', '"n_layer":3'), "'h.2.ln_1.weight' must be" },
    { "etude.json", replacing('"n_layer": ?2', '"n_layer":10000'), "do not fit the weights" },
    { "etude.json", replacing('"vocab_size": ?50', '"vocab_size":51'), "'wte.weight' must be" },
    { "etude.json", replacing("{", '{"classes":[1],'), "each a string" },
    { "etude.json", replacing("{", '{"surgery":[{"name":"os"}],'), "is not defined here" },
    { "program.json", nil, "cannot read" },
    { "program.json", halved, "program.json" },
    { "program.json", replacing('"wte.weight"', '"other"'), "program.json" },
    { "program.json", replacing("%[%s*50,", "[49,"), "must be float32[49, 16]" },
    { "model.safetensors", nil, "model.safetensors" },
    { "model.safetensors", halved, "model.safetensors" },
    { "model.safetensors", last_byte_flipped, "checksum" },
    { "tokenizer.json", nil, "tokenizer.json" },
    {
      "tokenizer.json",
      replacing('"add_prefix_space": ?false', '"add_prefix_space":true'),
      "tokenizer",
    },
  }) do
    local name, change, message = "model/" .. damage[1], damage[2], damage[3]
    it(("with damage to %s says: %s"):format(damage[1], message), function()
      save_gpt()
      if change then
        root:write(name, change(root:read(name)))
      else
        os.remove(root.path .. "/" .. name)
      end
      assert.error_matches(function()
        etude.load_model(path)
      end, message, nil, true)
    end)
  end
end)

describe("a model with an eval_forward", function()
  it("is saved with that in the place of its forward", function()
    local Model = etude.model("Model")
    function Model.forward(_, batch)
      return batch.input * 2
    end
    function Model.eval_forward(_, batch)
      return batch.input * 3
    end
    local saved <close> = command.temporary_folder()
    local example = { input = etude.ones({ 1, 2 }) }
    etude.save_model(saved.path .. "/model", Model(), { example = example })
    assert.are.same({ { 3, 3 } }, etude.load_model(saved.path .. "/model")(example):totable())
  end)
end)
