local cases = require("lua.serving.support.cases")
local command = require("support.command")
local etude = require("etude")
local suite = require("support.suite")

local data, nn = etude.data, etude.nn

local root

local function run(...)
  return command.run({ ... }, { cwd = root.path, env = { HF_HUB_OFFLINE = "1" } })
end

local function output_of(...)
  local status, stdout, stderr = run(...)
  assert.are.equal(0, status, stderr)
  return stdout
end

local function assert_fails(expected, message, ...)
  local status, stdout, stderr = run(...)
  assert.matches(message, stderr, nil, true)
  assert.are.same({ expected, "" }, { status, stdout })
end

-- Without the header. No cell may be quoted.
local function rows_of(csv)
  local rows = {}
  for line in csv:match("\n(.*)"):gmatch("[^\n]+") do
    local cells = {}
    for cell in line:gmatch("[^,]+") do
      table.insert(cells, tonumber(cell) or cell)
    end
    table.insert(rows, cells)
  end
  return rows
end

local function trained(model, dataset)
  local loader = data.Loader(dataset, { batch_size = 8 })
  local trainer <close> = etude.Trainer({
    model = model,
    train_dataloader = loader,
    eval_dataloader = loader,
    optimizers = etude.optim.AdamW({ lr = 0.01 }),
    max_duration = "2ep",
    progress_bar = false,
    callbacks = { etude.callbacks.ExportForInference({ save_path = root.path .. "/model" }) },
  })
  trainer:fit()
  return trainer.state.eval_metrics.eval
end

local function assert_scores(scores, csv, truth_of)
  local columns, rows, right, entropy = {}, rows_of(csv), 0, 0
  for name in csv:match("[^\n]*"):gmatch("[^,]+") do
    table.insert(columns, name)
    columns[name] = #columns
  end
  for index, row in ipairs(rows) do
    local truth = truth_of(index, row[1])
    right = right + (row[2] == truth and 1 or 0)
    entropy = entropy - math.log(row[columns[truth]])
  end
  assert.is_near(scores.accuracy, right / #rows, 1e-6)
  assert.is_near(scores.cross_entropy, entropy / #rows, 1e-5)
end

local function save_identity(name, options)
  options.example = options.example or { input = etude.zeros({ 1, 3 }) }
  etude.save_model(root.path .. "/" .. name, etude.Regressor(nn.Identity()), options)
end

local function save_gpt()
  local options = { vocab_size = 256, n_positions = 32, n_embd = 8, n_layer = 1, n_head = 2 }
  local model = etude.models.gpt2(options):eval()
  model.tokenizer = etude.Tokenizer.bytes()
  etude.save_model(root.path .. "/gpt", model)
  return model
end

before_each(function()
  etude.seed(0)
  root = command.temporary_folder()
end)

after_each(function()
  root:remove()
end)

describe("etude predict", function()
  local KINDS = { "ant", "bee", "cow" }

  local function write_table()
    local lines = { "size,colour,kind,price" }
    for row = 1, 30 do
      local size = row % 7 == 0 and "" or row % 3 + math.sin(row)
      lines[row + 1] = ("%s,c%d,%s,%s"):format(size, row % 4, KINDS[row % 3 + 1], 900 + row * 1.5)
    end
    return root:write("rows.csv", table.concat(lines, "\n"))
  end

  it("reproduces the validation score of a table's classifier", function()
    local rows = data.Table(write_table(), { target = "kind" })
    local scores = trained(etude.models.mlp({ inputs = rows.features, outputs = 3 }), rows)
    local csv = output_of("predict", "model", "rows.csv", "--probabilities", "--batch-size", "7")
    assert.matches("^name,class,probability,ant,bee,cow\nrows.csv:2,", csv)
    assert_scores(scores, csv, function(row)
      return KINDS[row % 3 + 1]
    end)
  end)

  it("gives a regression's answers in the target's units", function()
    local rows = data.Table(write_table(), { target = "price" })
    local scores = trained(etude.models.mlp({ inputs = rows.features, outputs = 1 }), rows)
    local total = 0
    for row, cells in ipairs(rows_of(output_of("predict", "model", "rows.csv"))) do
      total = total + math.abs(cells[2] - (900 + row * 1.5))
    end
    assert.is_near(scores.mean_absolute_error * rows.preprocessing.target.scale, total / 30, 1e-3)
  end)

  suite.it_with_images("reproduces the validation score of an image model of one's own", function()
    for number = 1, 12 do
      local name = ("%s/photos/%s/%d.png"):format(root.path, KINDS[number % 3 + 1], number)
      etude.save_image(etude.rand({ 3, 10 + number, 14 }) / (number % 3 + 1), name)
    end
    local steps = data.transforms
    local transform = { steps.Resize({ size = 9 }), steps.CenterCrop({ size = 8 }) }
    local layers = { nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(144, 3) }
    local photos = data.ImageFolder(root.path .. "/photos", { transform = transform })
    local scores = trained(etude.Classifier(nn.Sequential(layers)), photos)
    assert_scores(
      scores,
      output_of("predict", "model", "photos", "--probabilities"),
      function(_, name)
        return name:match("photos/(%a+)")
      end
    )

    local answers = output_of("predict", "model", "photos")
    root:write("photos/ant/torn.png", root:read("photos/ant/3.png"):sub(1, 60))
    root:write("empty.jpg", "")
    assert_fails(1, "photos/ant/torn.png", "predict", "model", "photos")
    local status, stdout, stderr = run("predict", "model", "photos", "empty.jpg", "--skip-bad")
    assert.are.same({ 0, answers }, { status, stdout })
    assert.matches("skips photos/ant/torn.png.*skips empty.jpg", stderr)
    assert_fails(1, "nothing to predict in empty", "predict", "model", "empty.jpg", "--skip-bad")
  end)

  suite.it_with_images("writes a mask for each image, whatever its size", function()
    local model = etude.models.unet({ channels = 3, num_classes = 2, widths = { 4, 4 } })
    model.preprocessing = { kind = "image", channels = 3, transforms = {}, size = { 8, 8 } }
    etude.save_model(root.path .. "/model", model, { classes = { "road", "sky" } })
    etude.save_image(etude.rand({ 3, 8, 8 }), root.path .. "/a/view.png")
    etude.save_image(etude.rand({ 3, 6, 12 }), root.path .. "/b/view.png")
    local csv = output_of("predict", "model", "a", "b", "--masks", "out")
    assert.matches(
      "^name,mask,road,sky\na/view.png,out/view.mask.png,.*\nb/view.png,out/view%-2",
      csv
    )
    assert.are.same({ 12, 6, 25 }, { string.unpack(">I4I4", root:read("out/view-2.mask.png"), 17) })
    local labels = model:predict(root.path .. "/b/view.png"):argmax(2)
    assert.is_near(labels:float():mean():item(), rows_of(csv)[2][4], 1e-6)
  end)

  it("classifies each line of a text file as the model does", function()
    local options =
      { vocab_size = 256, hidden_size = 8, num_attention_heads = 2, task = "classify" }
    options.num_classes, options.num_hidden_layers, options.intermediate_size = 2, 1, 8
    local model = cases.disturbed(etude.models.bert(options))
    model.tokenizer, model.preprocessing =
      etude.Tokenizer.bytes(), { kind = "text", max_length = 32 }
    etude.save_model(root.path .. "/model", model)
    local texts = { "good", "not good at all" }
    root:write("lines.txt", table.concat(texts, "\r\n"))
    local rows = rows_of(output_of("predict", "model", "lines.txt", "--probabilities"))
    for index, text in ipairs(texts) do
      assert.is_near(model:predict(text):softmax(2)[1][2]:item(), rows[index][5], 1e-6)
    end
  end)

  it("refuses answers of two sizes, which would not fit the header", function()
    local model = save_gpt()
    model.preprocessing = { kind = "text", max_length = 32 }
    etude.save_model(root.path .. "/gpt", model)
    root:write("lines.txt", "short\nrather longer\n")
    local status, _, stderr = run("predict", "gpt", "lines.txt", "--batch-size", "1")
    assert.are.equal(1, status)
    assert.matches("lines.txt:2 gets 4096 numbers, but the rows before it got 2048", stderr)
    assert.error_matches(function()
      model:predict({ "short", "rather longer" }, { batch_size = 1 })
    end, "text 2 gets float32%[1, 16, 256%], but earlier")
  end)

  it("keeps names as text in a spreadsheet, and numbers as numbers", function()
    etude.save({ input = etude.tensor({ { -1.5, 0.0, -99 } }) }, root.path .. "/=x.safetensors")
    save_identity("named", { classes = { "@a", '=SUM(1,"2")', "-b\nc" } })
    local csv = output_of("predict", "named", "=x.safetensors", "--probabilities")
    local formula = [["'=SUM(1,""2"")"]]
    assert.matches("name,class,probability,'@a," .. formula .. ",'-b", csv, nil, true)
    assert.matches("\n'=x.safetensors:1," .. formula .. ",0.817574", csv, nil, true)
    assert.are.equal(2, select(2, csv:gsub("\n", "")))

    save_identity("plain", {})
    assert.are.equal(
      "name,prediction_1,prediction_2,prediction_3\n'=x.safetensors:1,-1.5,0,-99\n",
      output_of("predict", "plain", "=x.safetensors")
    )
  end)

  it("explains bad usage and bad files", function()
    save_identity("plain", {})
    etude.save({ input = etude.ones({ 2, 3 }) }, root.path .. "/x.safetensors")
    etude.save({ input = etude.ones({ 2, 4 }) }, root.path .. "/wide.safetensors")
    assert_fails(2, "missing argument", "predict", "plain")
    assert_fails(2, "--batch-size", "predict", "plain", "x.safetensors", "--batch-size", "0")
    assert_fails(2, "--skip-bad is for", "predict", "plain", "x.safetensors", "--skip-bad")
    assert_fails(2, "--masks is for", "predict", "plain", "x.safetensors", "--masks", "out")
    assert_fails(
      2,
      "--probabilities is for",
      "predict",
      "plain",
      "x.safetensors",
      "--probabilities"
    )
    assert_fails(2, "there is no folder './none'", "predict", "./none", "x.safetensors")
    assert_fails(1, "'plian': there is no such folder", "predict", "plian", "x.safetensors")
    assert_fails(1, "'x.safetensors' is a file", "predict", "x.safetensors", "plain")
    assert_fails(1, "no preprocessing to read a.csv", "predict", "plain", "a.csv")
    assert_fails(1, "none.safetensors", "predict", "plain", "none.safetensors")
    assert_fails(
      1,
      "float32[2, 3], but it is float32[2, 4]",
      "predict",
      "plain",
      "wide.safetensors"
    )
  end)
end)

describe("etude generate", function()
  it("writes the library's text, in UTF-8 even from random bytes", function()
    local options = { max_new_tokens = 60, temperature = 0.8, top_k = 200, top_p = 0.9, seed = 3 }
    local expected = save_gpt():generate("é", options) .. "\n"
    local words = { "generate", "gpt", "é", "--max-new-tokens", "60", "--temperature", "0.8" }
    table.move({ "--top-k", "200", "--top-p", "0.9", "--seed", "3" }, 1, 6, #words + 1, words)
    assert.are.equal(expected, output_of(table.unpack(words)))
    assert.is_true(utf8.len(expected) > 30)
    words[3] = "-"
    assert.are.equal(expected, select(2, command.run(words, { cwd = root.path, stdin = "é" })))
  end)

  it("writes each character when it is whole, and not at the end", function()
    -- After the three bytes of the character comes one of the next, and then scores that fail.
    local follower = etude.zeros({ 256, 256 })
    for before, after in pairs({ [0x61] = 0xE7, [0xE7] = 0x8C, [0x8C] = 0xAB, [0xAB] = 0xC3 }) do
      follower[before + 1][after + 1] = 100
    end
    follower[0xC3 + 1] = 0 / 0
    local model = cases.Function(function(batch)
      return follower[batch.input]
    end)
    local example = { input = etude.zeros({ 1, 2 }, "int64") }
    local options = { example = example, tokenizer = etude.Tokenizer.bytes() }
    etude.save_model(root.path .. "/model", model, options)
    local status, stdout, stderr = run("generate", "model", "a")
    assert.are.same({ 1, "a猫" }, { status, stdout })
    assert.matches("not finite", stderr)
  end)

  it("explains bad usage", function()
    save_identity("plain", {})
    assert_fails(2, "missing argument", "generate")
    assert_fails(2, "--temperature must be a number", "generate", "plain", "--temperature", "hot")
    assert_fails(2, "--temperature", "generate", "plain", "--temperature=-1")
    assert_fails(2, "--top-p", "generate", "plain", "--top-p", "1.5")
    assert_fails(2, "--top-k", "generate", "plain", "--top-k", "0")
    assert_fails(1, "no language model", "generate", "plain", "a")
  end)
end)

describe("etude export", function()
  it("writes what the library writes, in the format that the name implies", function()
    local model, ids = save_gpt(), etude.randint(0, 256, { 2, 5 })
    etude.export(root.path .. "/direct.onnx", model, { format = "onnx" })
    output_of("export", "gpt", "gpt.ONNX")
    assert.are.equal(root:read("direct.onnx"), root:read("gpt.ONNX"))

    output_of("export", "gpt", "python")
    assert.matches("GPT2LMHeadModel", root:read("python/config.json"))
    output_of("export", "python", "copy", "--format", "etude")
    for _, name in ipairs({ "/python", "/copy" }) do
      local back = etude.models.from_pretrained(root.path .. name)
      assert.is_nil(cases.mismatch(model:predict(ids), back:predict(ids), 1e-6))
      assert.are.equal(model.tokenizer:digest(), back.tokenizer:digest())
    end
  end)

  it("explains bad usage, and never writes over its source", function()
    save_gpt()
    save_identity("plain", {})
    assert_fails(2, "missing argument", "export", "gpt")
    assert_fails(2, "--format", "export", "gpt", "out", "--format", "torchscript")
    assert_fails(1, "export it as ONNX", "export", "plain", "out")
    assert_fails(1, "is no earlier export of this kind", "export", "gpt", "gpt")
  end)
end)
