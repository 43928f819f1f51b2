local command = require("support.command")
local etude = require("etude")

describe("etude inspect on a model folder", function()
  local root = command.folder_for_each_test()

  local function inspect()
    return command.run({ "inspect", "model" }, { cwd = root.path })
  end

  local function save_classifier()
    local T, nn = etude.data.transforms, etude.nn
    local model = etude.Classifier(nn.Sequential({ nn.Flatten(), nn.Linear(12, 2) }))
    etude.save_model(root.path .. "/model", model, {
      example = { input = etude.ones({ 1, 3, 2, 2 }) },
      classes = { "cat", "\27[2Jdog" },
      preprocessing = { kind = "image", transforms = { T.Resize(3), T.CenterCrop(2) } },
    })
  end

  it("describes a model of one's own, whose text stays text", function()
    save_classifier()
    local expected = {
      "kind:             model folder",
      "family:           none, so it loads as its program",
      "classes:          2: cat, ?[2Jdog",
      "preprocessing:    image: Resize, CenterCrop",
      "inputs:           input",
      "outputs:          output",
      "verified:         checksum, program and weights",
      "tensors:          2, with 26 elements in 0.1 KiB",
      "  module.1.bias    float32[2]",
      "  module.1.weight  float32[2, 12]\n",
    }
    assert.are.same({ 0, table.concat(expected, "\n"), "" }, { inspect() })
  end)

  it("names a family, its surgery and its tokenizer", function()
    local model = etude.models.gpt2({ vocab_size = 256, n_embd = 8, n_layer = 1, n_head = 1 })
    etude.lora.apply(model)
    etude.save_model(root.path .. "/model", model, { tokenizer = etude.Tokenizer.bytes() })
    local status, stdout, stderr = inspect()
    assert.are.equal(0, status, stderr)
    assert.matches("family: +gpt2\nsurgery: +lora\n.*tokenizer: +256 tokens\n", stdout)
  end)

  it("fails with the name of a damaged file", function()
    save_classifier()
    for _, file in ipairs({ "etude.json", "program.json", "model.safetensors" }) do
      local name = "model/" .. file
      local whole = root:read(name)
      root:write(name, whole:sub(1, -3) .. string.char(whole:byte(-2) ~ 1, whole:byte(-1)))
      local status, stdout, stderr = inspect()
      assert.are.same({ 1, "" }, { status, stdout })
      assert.matches(name, stderr, 1, true)
      root:write(name, whole)
    end
  end)
end)
