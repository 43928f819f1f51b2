local etude = require("etude")
local json = require("dkjson")
local logged_run = require("support.logged_run")
local suite = require("support.suite")
local utils = require("pl.utils")

local schedulers = etude.schedulers

-- As much of a state as a scheduler reads.
local function state_at(batch, max_duration, batches_per_epoch)
  return {
    max_duration = etude.Time(max_duration),
    train_dataloader_len = batches_per_epoch,
    timestamp = {
      epoch = batch // (batches_per_epoch or math.maxinteger),
      batch = batch,
      sample = 32 * batch,
      token = 4096 * batch,
      total_wct = batch / 4,
    },
  }
end

local function assert_curve(scheduler, max_duration, expected, ratio)
  scheduler:check(state_at(0, max_duration, 10), ratio)
  for batch, multiplier in pairs(expected) do
    local actual = scheduler(state_at(batch, max_duration, 10), ratio)
    assert.near(multiplier, actual, 1e-12, ("%s at batch %d"):format(scheduler.class_name, batch))
  end
end

local function rates_of(options)
  options.callbacks = { etude.callbacks.LRMonitor(), table.unpack(options.callbacks or {}) }
  options.optimizers = etude.optim.SGD({ lr = 1 })
  return logged_run.fit(options)("lr-SGD/group0")
end

describe("a scheduler", function()
  it("follows its formula", function()
    local milestones = { "2ep", "0.5dur" }
    for name, case in pairs({
      Step = { { step_size = "3ep", gamma = 0.5 }, { [29] = 1, [30] = 0.5, [60] = 0.25 } },
      MultiStep = { { milestones = milestones }, { [19] = 1, [20] = 0.1, [50] = 0.01 } },
      Constant = { { alpha = 0.25, t_max = "30ba" }, { [29] = 0.25, [30] = 1 } },
      Linear = {
        { alpha_i = 0.2, alpha_f = 1, t_max = "640sp" },
        { [0] = 0.2, [10] = 0.6, [70] = 1 },
      },
      Exponential = { { gamma = 0.25 }, { [5] = 0.5, [20] = 0.0625 } },
      CosineAnnealing = { { t_max = "60ba", alpha_f = 0.2 }, { [0] = 1, [20] = 0.8, [99] = 0.2 } },
      CosineAnnealingWarmRestarts = {
        { t_0 = "1ep", t_mult = 2 },
        { [5] = 0.5, [10] = 1, [20] = 0.5, [30] = 1 },
      },
      Polynomial = { { power = 3 }, { [50] = 0.125 } },
      MultiStepWithWarmup = {
        { t_warmup = "1ep", milestones = milestones },
        { [5] = 0.5, [10] = 1, [20] = 0.1 },
      },
      ConstantWithWarmup = { { t_warmup = "1ep", alpha = 0.5 }, { [5] = 0.25, [99] = 0.5 } },
      LinearWithWarmup = {
        { t_warmup = "0.2dur", alpha_i = 2 },
        { [0] = 0, [10] = 1, [20] = 2, [60] = 1 },
      },
      CosineAnnealingWithWarmup = { { t_warmup = "1ep" }, { [1] = 0.1, [40] = 0.75 } },
      PolynomialWithWarmup = { { t_warmup = "2ep" }, { [15] = 0.75, [60] = 0.25 } },
    }) do
      assert_curve(schedulers[name](case[1]), "10ep", case[2])
    end
  end)

  it("scales the end of a warm-up with its ramp", function()
    local scheduler = schedulers.LinearWithWarmup({ t_warmup = "500ba", scale_warmup = true })
    assert_curve(scheduler, "4000ba", { [500] = 0.5, [1000] = 1, [2500] = 0.5 }, 2)
    assert_curve(schedulers.LinearWithWarmup({ t_warmup = "500ba" }), "4000ba", { [500] = 1 }, 2)
  end)

  it("compares a scaled t_max with the scaled run", function()
    local scheduler = schedulers.LinearWithWarmup({ t_warmup = "20ba", t_max = "200ba" })
    assert_curve(scheduler, "100ba", { [60] = 0.5 }, 0.5)
  end)

  it("does not lose a batch to rounding", function()
    assert_curve(
      schedulers.MultiStep({ milestones = { "0.29dur" } }),
      "100ba",
      { [28] = 1, [29] = 0.1 }
    )
  end)

  it("follows the clock in a run with a budget of time", function()
    assert_curve(
      schedulers.LinearWithWarmup({ t_warmup = "0.05dur" }),
      "10sec",
      { [1] = 0.5, [2] = 1, [21] = 0.5 }
    )
    assert_curve(schedulers.Step({ step_size = "2sec" }), "10sec", { [7] = 1, [8] = 0.1 })
  end)

  it("notices another max_duration or length of epoch", function()
    local scheduler = schedulers.Linear()
    assert.are.equal(0.5, scheduler(state_at(10, "2ep", 10)))
    assert.are.equal(0.75, scheduler(state_at(10, "4ep", 10)))
    assert.are.equal(0.875, scheduler(state_at(10, "4ep", 20)))
  end)

  it("refuses times that do not suit the run", function()
    for message, scheduler in pairs({
      ["t_max (50ba) is shorter than the run (100ba)"] = schedulers.LinearWithWarmup({
        t_warmup = "1ba",
        t_max = "50ba",
      }),
      ["counts in sp but t_max in ba"] = schedulers.LinearWithWarmup({ t_warmup = "64sp" }),
      ["step_size is 0.001dur, which comes to 0ba"] = schedulers.Step({ step_size = "0.001dur" }),
      ["needs a max_duration by the clock"] = schedulers.Linear({ t_max = "5sec" }),
      ["needs the number of batches in an epoch"] = schedulers.Exponential({ gamma = 0.5 }),
      ["t_max must not be negative"] = schedulers.Linear({ t_max = "-1ba" }),
    }) do
      assert.error_matches(function()
        scheduler:check(state_at(0, "100ba"))
      end, message, 1, true)
    end
  end)

  suite.it_with_peers(
    "gives Composer's multipliers, but for the jump after a scaled warm-up",
    function()
      -- Cases 21 and 26 have scale_warmup, where Composer starts the decay at the unscaled t_warmup.
      local mended = {
        [21] = function(batch)
          return batch < 10 and batch / 10 or 1 - (batch - 10) / 90
        end,
        [26] = function(batch)
          return batch < 20 and batch / 20 or (1 + math.cos(math.pi * (batch - 20) / 80)) / 2
        end,
      }
      local text = assert(utils.readfile(suite.shared .. "/reference/values/schedulers.json"))
      local cases = json.decode(text, 1, nil, nil, nil).cases
      assert.are.equal(26, #cases)
      for _, case in ipairs(cases) do
        local scheduler = schedulers[case.scheduler:gsub("Scheduler$", "")](case.args)
        local ratio = case.scale_schedule_ratio
        scheduler:check(state_at(0, case.scaled_max_duration, case.batches_per_epoch), ratio)
        for index, batch in ipairs(case.batch_indices) do
          local expected = mended[case.id] and mended[case.id](batch) or case.multiplier[index]
          local state = state_at(batch, case.scaled_max_duration, case.batches_per_epoch)
          assert.near(expected, scheduler(state, ratio), 1e-12, "case " .. case.id)
        end
      end
    end
  )
end)

describe("a scheduled run", function()
  it("row 18: can warm up from start to end, with no lag", function()
    for _, kind in ipairs({ "MultiStep", "Constant", "Linear", "CosineAnnealing", "Polynomial" }) do
      local options = { t_warmup = "100ba", milestones = kind == "MultiStep" and { "50ba" } or nil }
      local scheduler = schedulers[kind .. "WithWarmup"](options)
      local rates = rates_of({ schedulers = scheduler, max_duration = "100ba" })
      assert.are.equal(100, #rates)
      for step, rate in ipairs(rates) do
        assert.near((step - 1) / 100, rate, 1e-12, kind)
      end
    end
  end)

  it("row 19: doubles a warm-up without a jump", function()
    local rates = rates_of({
      schedulers = schedulers.ConstantWithWarmup({ t_warmup = "500ba", scale_warmup = true }),
      max_duration = "501ba",
      scale_schedule_ratio = 2,
    })
    assert.are.equal(1002, #rates)
    for step, rate in ipairs(rates) do
      assert.near(math.min((step - 1) / 1000, 1), rate, 1e-12)
    end
  end)

  it("row 18: is told before step 1 that the warm-up is too long", function()
    local started = false
    assert.error_matches(function()
      rates_of({
        schedulers = schedulers.LinearWithWarmup({ t_warmup = "200ba" }),
        max_duration = "100ba",
        callbacks = {
          {
            batch_start = function()
              started = true
            end,
          },
        },
      })
    end, "the warm-up (200ba) is longer than the run (100ba)", 1, true)
    assert.is_false(started)
  end)

  it("keeps its curve when it is stopped inside a batch", function()
    for last, expected in pairs({ [0] = { 1 }, [2] = { 1, 0.75, 0.5 } }) do
      local stopper = {}
      function stopper:batch_start(state)
        if state.timestamp.batch == last then
          state:stop_training()
        end
      end
      local options = { schedulers = schedulers.Linear(), max_duration = "4ba" }
      options.callbacks = { stopper }
      assert.are.same(expected, rates_of(options))
    end
  end)
end)
