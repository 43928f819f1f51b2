local Time = require("etude.time")
local command = require("support.command")
local dir = require("pl.dir")
local etude = require("etude")
local forecast = require("etude.cli.forecast")

-- 4 * 3 + 3 parameters; an epoch has 1000 batches, and an evaluation 250.
local RECIPE = [[
  local etude = require("etude")
  fetched = {}
  local function loader(name, length)
    local batch = { input = etude.randn({ 8, 4 }), target = etude.randint(0, 3, { 8 }) }
    local function batches()
      local count = 0
      return function()
        count, fetched[name] = count + 1, (fetched[name] or 0) + 1
        assert(fetched[name] <= 60, "more than a few batches were read")
        return count <= (length or math.huge) and batch or nil
      end
    end
    return setmetatable({ batches = batches }, { __len = length and function() return length end })
  end
  local options = {
    model = etude.Classifier(etude.nn.Linear(4, 3)),
    train_dataloader = loader("train", 1000),
    eval_dataloader = loader("eval", 250),
    max_duration = "3ep",
  }
  %s
  local trainer = etude.Trainer(options)
  local done, problem = pcall(trainer.fit, trainer)
  error(problem or "the recipe went on")
]]

local function dry_run(changes, cwd)
  local status, stdout, stderr =
    command.run_source(RECIPE:format(changes), { flags = { "--dry-run" }, cwd = cwd })
  assert.are.same({ 0, "" }, { status, stderr })
  return stdout
end

describe("etude run --dry-run", function()
  it("reports on the first fit from a few batches, and ends the recipe", function()
    local report = dry_run("")
    assert.matches("parameters: +15\n", report)
    assert.matches("%(3,000 batches at ", report)
    assert.matches("%(3 passes of 250 batches at ", report)
    assert.matches("estimated time: +%d", report)
  end)

  it("writes nothing of the run, and calls none of its callbacks", function()
    local folder <close> = command.temporary_folder()
    dry_run(
      [[
      options.loggers, options.profiler = etude.loggers.JSONLines(), etude.Profiler()
      options.save_folder, options.save_interval = "checkpoints", "1ba"
      options.callbacks = { { init = error } }
    ]],
      folder.path
    )
    assert.are.same({}, dir.getallfiles(folder.path))
    assert.are.same({}, dir.getdirectories(folder.path))
  end)

  it("counts the memory of weights, gradients and the optimizer", function()
    local report = dry_run([[
      local nn = etude.nn
      local layers = { nn.Linear(4, 1 << 16), nn.Linear(1 << 16, 4) }
      options.model = etude.Classifier(nn.Sequential(layers))
      options.optimizers = etude.optim.AdamW({ lr = 1e-4 })
    ]])
    -- The weights take 2.25 MiB, and so do their gradients and each of the two moments.
    local tensors = tonumber(report:match("tensor memory: +([%d.]+) MiB"))
    assert.is_true(tensors >= 9 and tensors < 40, report)
    assert.is_true(tonumber(report:match("process memory: +([%d.]+) MiB")) > 9)
  end)

  it("tells the size of a checkpoint, if there can be one", function()
    local report = dry_run([[
      local nn = etude.nn
      local layers = { nn.Linear(4, 1 << 14), nn.Linear(1 << 14, 3) }
      options.model = etude.Classifier(nn.Sequential(layers))
      options.optimizers, options.max_duration = etude.optim.AdamW({ lr = 1e-4 }), "2ba"
      options.eval_dataloader = nil
    ]])
    assert.matches("each checkpoint: +1.5 MiB", report) -- 2^17 weights, each with two moments

    report = dry_run([[
      local odd = { name = "Odd" }
      function odd.batch_end() end
      function odd.state_dict() return { print } end
      function odd.load_state_dict() end
      options.algorithms = { odd }
    ]])
    assert.matches("each checkpoint: +unknown", report)
  end)

  it("follows subsets, and runs shorter than its sample", function()
    local report = dry_run([[
      options.train_subset_num_batches, options.eval_subset_num_batches = 2, 5
      options.max_duration = "1ep"
    ]])
    assert.matches("%(2 batches at .*%(1 pass of 5 batches at ", report)
  end)

  it("says what it cannot know", function()
    local report = dry_run([[
      local function never() end
      options.eval_dataloader = {
        etude.Evaluator({ label = "endless", dataloader = loader("endless") }),
        etude.Evaluator({ label = "rare", dataloader = loader("rare", 9), eval_interval = never }),
      }
    ]])
    assert.matches("evaluation endless: unknown", report)
    assert.matches("evaluation rare: .* each time %(9 batches", report)
    assert.matches("estimated time: +at least ", report)
  end)

  it("fails for a recipe that never fits", function()
    local status, _, stderr = command.run_source("", { flags = { "--dry-run" } })
    assert.are.equal(1, status)
    assert.matches("without completing a fit", stderr)
  end)
end)

describe("the forecast", function()
  -- A batch has 10 samples and 500 tokens, and takes 2 s. An evaluation takes 10 s.
  local function times(max_duration, interval)
    local text = forecast(etude.nn.ReLU(), {
      max_duration = Time(max_duration),
      iteration_length = Time("2ep"),
      training = { batches = 4, samples = 40, tokens = 2000, batch_seconds = 2, length = 100 },
      evaluations = {
        eval = { length = 20, batch_seconds = 0.5, interval = { time = Time(interval) } },
      },
      arena_bytes = 0,
      pool_bytes = 0,
      process_bytes = 0,
    })
    return { text:match("training: +(.-)\nevaluation: +(.-)\nestimated time: +(.-)\n") }
  end

  it("converts every unit to batches", function()
    for _, max_duration in ipairs({ "6ep", "600ba", "5995sp", "300000tok", "3iter", "1200sec" }) do
      assert.are.same({
        "20 min 0 s (600 batches at 2 s)",
        "1 min 0 s (6 passes of 20 batches at 500 ms)",
        "21 min 0 s",
      }, times(max_duration, "1ep"))
    end
  end)

  it("counts the evaluation at the end, and at most one a batch", function()
    assert.matches("%(3 passes", times("6ep", "250ba")[2])
    assert.matches("%(10 passes", times("6ep", "0.1dur")[2])
    assert.matches("%(600 passes", times("6ep", "1sp")[2])
    assert.are.equal("none during the fit", times("6ep", "0ep")[2])
  end)
end)
