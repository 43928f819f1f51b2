local command = require("support.command")
local etude = require("etude")
local logged_run = require("support.logged_run")
local runs = require("support.runs")

local callbacks = etude.callbacks

-- Five batches to an epoch, with dropout.
local function language_run(options)
  etude.seed(5)
  local ids = etude.randint(0, 256, { 40, 7 })
  local model =
    etude.models.gpt2({ vocab_size = 257, n_positions = 16, n_layer = 1, n_embd = 16, n_head = 2 })
  model.tokenizer = etude.Tokenizer.bytes()
  options.model = options.model or model
  options.train_dataloader =
    logged_run.loader({ input = ids:narrow(2, 1, 6), target = ids:narrow(2, 2, 6) })
  options.optimizers = etude.optim.AdamW({ lr = 0.01 })
  local trainer, memory = logged_run.trainer(options)
  trainer:fit()
  return trainer, memory.tables.generations or {}
end

local function generating(options, settings)
  options.prompts, options.max_new_tokens = options.prompts or { "ab", "" }, 5
  settings = settings or {}
  settings.callbacks = { callbacks.Generate(options) }
  return language_run(settings)
end

describe("Generate", function()
  it("logs at each interval and at the end, but once for a batch", function()
    for interval, expected in pairs({
      ["4ba"] = { 4, 8, 10 },
      ["5ba"] = { 5, 10 },
      ["1ep"] = { 5, 10 },
      ["0ba"] = {},
    }) do
      local steps = {}
      for index, logged in ipairs(select(2, generating({ interval = interval }))) do
        steps[index] = logged.step
      end
      assert.are.same(expected, steps, interval)
    end
  end)

  it("logs each prompt beside the new text alone", function()
    local trainer, logged = generating({ interval = "2ep", temperature = 0.7, top_k = 9, seed = 4 })
    local options =
      { max_new_tokens = 5, temperature = 0.7, top_k = 9, seed = 4, include_prompt = false }
    local model = trainer.state.model
    assert.are.same({ "prompt", "generation" }, logged[1].columns)
    assert.are.same(
      { { "ab", model:generate("ab", options) }, { "", model:generate("", options) } },
      logged[1].rows
    )
  end)

  for _, precision in ipairs({ "fp32", "amp_bf16" }) do
    it("changes no bit of a run in " .. precision, function()
      runs.warnings(function()
        local plain = runs.weights((language_run({ precision = precision })))
        local watched = generating({ interval = "1ba" }, { precision = precision })
        assert.are.same(plain, runs.weights(watched))
      end)
    end)
  end

  it("draws the same text in a resumed run", function()
    local folder <close> = command.temporary_folder()
    local saving = { save_folder = folder.path, save_interval = "5ba", save_filename = "{batch}" }
    local _, whole = generating({ interval = "4ba" }, saving)
    local _, resumed = generating({ interval = "4ba" }, { load_path = folder.path .. "/5" })
    assert.are.same(whole[#whole], resumed[#resumed])
  end)

  it("refuses, before the first step, a model that cannot generate", function()
    local recorder, seen = runs.recorder({ "batch_start" })
    for message, tokenizer in pairs({
      ["needs a tokenizer"] = false,
      ["cannot generate"] = etude.Tokenizer.bytes(),
    }) do
      local options = { prompts = { "a" }, interval = 1, tokenizer = tokenizer or nil }
      local model = etude.Classifier(etude.nn.Sequential({ etude.nn.Identity() }))
      assert.error_matches(function()
        logged_run.fit({ model = model, callbacks = { callbacks.Generate(options), recorder } })
      end, message)
    end
    assert.are.same({}, seen)
    assert.error_matches(function()
      callbacks.Generate({ prompts = "a", interval = 1 })
    end, "each a string")
  end)
end)

describe("ExportForInference", function()
  it("writes the trained model's folder, with the data's classes", function()
    local folder <close> = command.temporary_folder()
    local loader, x = logged_run.loader(), etude.randn({ 3, 4 })
    loader.dataset.classes = { "a", "b", "c" }
    local export =
      callbacks.ExportForInference({ save_path = folder.path .. "/{run_name}-{batch}" })
    local _, trainer =
      logged_run.fit({ run_name = "small", eval_dataloader = loader, callbacks = { export } })
    local loaded = etude.load_model(folder.path .. "/small-10")
    assert.are.same(trainer.state.model:predict(x):totable(), loaded:predict(x):totable())
    assert.are.same({ "a", "b", "c" }, loaded.classes)
  end)

  it("takes the classes of the training data if nothing is evaluated", function()
    local folder <close> = command.temporary_folder()
    local loader, path = logged_run.loader(), folder.path .. "/out"
    loader.dataset.classes = { "a", "b", "c" }
    local export = callbacks.ExportForInference({ save_path = path })
    logged_run.fit({ train_dataloader = loader, callbacks = { export } })
    assert.are.same({ "a", "b", "c" }, etude.load_model(path).classes)
  end)

  for _, format in ipairs({ "etude", "onnx", "transformers" }) do
    it("changes no bit of a run that it exports for " .. format, function()
      local folder <close> = command.temporary_folder()
      local path = folder.path .. "/out"
      local export = callbacks.ExportForInference({ save_format = format, save_path = path })
      local trainer = language_run({ callbacks = { export } })
      assert.are.same(runs.weights((language_run({}))), runs.weights(trainer))
      if format ~= "onnx" then
        local weights = etude.models.from_pretrained(path).wte.weight
        assert.are.same(trainer.state.model.wte.weight:totable(), weights:totable())
      end
    end)
  end

  it("refuses a model or a path before the first step", function()
    local folder <close> = command.temporary_folder()
    local file = folder:write("notes.txt", "mine")
    local recorder, seen = runs.recorder({ "batch_start" })
    for message, options in pairs({
      ["only gpt2, bert"] = { save_format = "transformers", save_path = folder.path .. "/new" },
      ["holds 'notes.txt'"] = { save_path = folder.path },
      ["notes.txt"] = { save_path = file .. "/model" },
    }) do
      assert.error_matches(function()
        logged_run.fit({ callbacks = { callbacks.ExportForInference(options), recorder } })
      end, message)
    end
    assert.are.same({}, seen)
  end)
end)
