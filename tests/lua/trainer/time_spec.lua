local etude = require("etude")
local runs = require("support.runs")
local Time = etude.Time

describe("Time", function()
  it("reads a number and a unit", function()
    for text, spelled in pairs({
      ["3e4tok"] = "30000tok",
      ["10EP"] = "10ep",
      ["-1ba"] = "-1ba",
      ["0.25dur"] = "0.25dur",
      ["2iter"] = "2iter",
      ["1h30m"] = "5400sec",
      ["24h"] = "86400sec",
      ["90m"] = "5400sec",
      ["90s"] = "90sec",
      ["1.1h"] = "3960sec",
      ["7sp"] = "7sp",
    }) do
      assert.are.equal(spelled, tostring(Time(text)))
    end
    assert.are.equal("5ba", tostring(Time.from_batch(5)))
    assert.are.equal("3ep", tostring(Time(3)))
  end)

  it("refuses what is no time", function()
    local texts = { "10", "ep", "", "10 ep", "0x10ba", "nanba", "infba", "30m1h", "1epoch" }
    for _, text in ipairs(texts) do
      assert.error_matches(function()
        Time(text)
      end, "is not a time")
    end
    assert.error_matches(function()
      Time("1.5ep")
    end, "must be a whole number")
    assert.error_matches(function()
      Time("1e30ba")
    end, "above 2^53", 1, true)
  end)

  it("does arithmetic in one unit, cutting to whole numbers", function()
    assert.are.equal("7ep", tostring(Time("10ep") * 0.75))
    assert.are.equal("28ba", tostring(Time("100ba") * 0.29))
    assert.are.equal("5ba", tostring(Time("0.5dur") * Time("10ba")))
    assert.are.equal("13ba", tostring(Time("10ba") + 3))
    assert.are.equal("-7ba", tostring(3 - Time("10ba")))
    assert.are.equal("1ba", tostring(Time("10ba") % "3ba"))
    assert.are.equal("0.25dur", tostring(Time("1ba") / Time("4ba")))
    assert.are.equal("3ba", tostring(Time("10ba") / 3))
    assert.is_true(Time("1ba") < Time("2ba") and Time("2ba") <= 2 and Time("60s") == Time("1m"))
    assert.error_matches(function()
      return Time("1ba") < Time("1ep")
    end, "1ba and 1ep have different units")
  end)
end)

describe("the clock", function()
  local function evaluations(options)
    local recorder, seen = runs.recorder({ "eval_end" }, function(state)
      return state.timestamp.batch
    end)
    options.callbacks, options.eval_dataloader = recorder, runs.line_loader(1, 1)
    options.optimizers = etude.optim.SGD({ lr = 0 })
    runs.line(options):fit()
    return seen
  end

  it("fires an interval when a multiple of it is passed, and at the end", function()
    local loader = runs.line_loader(320, 32)
    assert.are.same(
      { 4, 7, 10 },
      evaluations({ train_dataloader = loader, eval_interval = "100sp" })
    )
    assert.are.same(
      { 3, 6, 9, 10 },
      evaluations({ train_dataloader = loader, eval_interval = "0.25dur" })
    )
    assert.are.same({ 4, 6 }, evaluations({ max_duration = "3ep", eval_interval = 2 }))
    assert.are.same({}, evaluations({ eval_interval = 0 }))
    assert.are.equal(7, evaluations({ max_duration = "100ba", eval_interval = "0.07dur" })[1])
  end)

  it("lets a function decide", function()
    assert.are.same(
      { 3 },
      evaluations({
        max_duration = "3ep",
        eval_interval = function(state, event)
          return event == "batch_end" and state.timestamp.batch == 3
        end,
      })
    )
  end)

  it("counts samples with a short last batch, and tokens", function()
    local ids = etude.zeros({ 5, 3 }, "int64")
    local dataset =
      etude.data.tensors({ input = etude.ones({ 5 }), target = etude.ones({ 5 }), input_ids = ids })
    local trainer = runs.line({
      train_dataloader = etude.data.Loader(dataset, { batch_size = 2 }),
      max_duration = "20tok",
    })
    trainer:fit()
    local now = trainer.state.timestamp
    assert.are.same({ 1, 4, 7, 21 }, { now.epoch, now.batch, now.sample, now.token })
    assert.are.same({ 1, 2, 6 }, { now.batch_in_epoch, now.sample_in_epoch, now.token_in_epoch })
  end)

  it("ends a wall-clock budget with the batch that passes it", function()
    local recorder, seen = runs.recorder({ "batch_end" }, function(state)
      return state.timestamp.total_wct
    end)
    local trainer = runs.line({
      max_duration = "1s",
      callbacks = recorder,
      optimizers = etude.optim.SGD({ lr = 0 }),
    })
    trainer:fit()
    assert.is_true(seen[#seen] >= 1 and (seen[#seen - 1] or 0) < 1)
    assert.are.equal(1, trainer.state:elapsed_duration())
  end)

  it("sets the rate from the clock before each update, without a lag", function()
    local recorder, seen = runs.recorder({ "after_train_batch" }, function(state)
      return state.optimizers[1].param_groups[1].lr
    end)
    runs
      .line({
        max_duration = "4ba",
        optimizers = etude.optim.SGD({ lr = 2 ^ -8 }),
        schedulers = {
          function(state)
            return state.timestamp.batch
          end,
          function()
            return 0.5
          end,
        },
        callbacks = recorder,
      })
      :fit()
    assert.are.same({ 0, 2 ^ -9, 2 ^ -8, 3 * 2 ^ -9 }, seen)
  end)

  it("scales the run, in batches if whole epochs will not do", function()
    local function scaled(duration, ratio)
      local options = {
        max_duration = duration,
        scale_schedule_ratio = ratio,
        schedulers = function()
          return 1
        end,
      }
      return tostring(runs.line(options).state.max_duration)
    end
    assert.are.equal("45ep", scaled("90ep", 0.5))
    assert.are.equal("3ba", scaled("3ep", 0.5))
    assert.are.equal("29ba", scaled("100ba", 0.29))
    local trainer = runs.line({ max_duration = "4ba" })
    trainer:fit({ scale_schedule_ratio = 0.5, schedulers = etude.schedulers.Linear() })
    assert.are.equal(2, trainer.state.timestamp.batch)
    assert.error_matches(function()
      scaled("1ba", 0.5)
    end, "leaves nothing of 1ba")
    assert.error_matches(function()
      runs.line({ scale_schedule_ratio = 2 })
    end, "needs a scheduler")
  end)
end)
