local etude = require("etude")
local runs = require("support.runs")

local schedulers = etude.schedulers

-- With two batches in an epoch, returns the multiplier at which each epoch began.
local function multipliers(scheduler)
  local seen, recorder = {}, {}
  function recorder.after_train_batch(_, state)
    if state.timestamp.batch_in_epoch == 0 then
      table.insert(seen, state.optimizers[1].param_groups[1].lr * 128)
    end
  end
  runs
    .line({
      optimizers = etude.optim.SGD({ lr = 1 / 128 }),
      schedulers = scheduler,
      max_duration = "90ep",
      scale_schedule_ratio = 0.5,
      callbacks = recorder,
    })
    :fit()
  return seen
end

describe("a schedule that is scaled by 0.5", function()
  it("turns 90 epochs, a milestone of 30 and a warm-up of 8 into 45, 15 and 8", function()
    local seen = multipliers(
      schedulers.MultiStepWithWarmup({ t_warmup = "8ep", milestones = { "30ep" }, gamma = 0.25 })
    )
    assert.are.equal(45, #seen)
    assert.are.same({ 7 / 8, 1, 1, 0.25 }, { seen[8], seen[9], seen[15], seen[16] })
  end)

  it("scales the warm-up when asked, and a time in dur once", function()
    local seen = multipliers(schedulers.MultiStepWithWarmup({
      t_warmup = "8ep",
      scale_warmup = true,
      milestones = { "0.4dur" },
      gamma = 0.25,
    }))
    assert.are.same({ 3 / 4, 1, 1, 0.25 }, { seen[4], seen[5], seen[18], seen[19] })
  end)

  it("moves a method's times in dur, and no others", function()
    for start, has_started in pairs({ ["0.75dur"] = true, ["3ba"] = false }) do
      local ema = etude.algorithms.EMA({ ema_start = start })
      runs
        .line({
          algorithms = ema,
          schedulers = schedulers.Linear(),
          max_duration = "4ba",
          scale_schedule_ratio = 0.5,
        })
        :fit()
      assert.are.equal(has_started, ema.evaluated_weights ~= nil)
    end
  end)
end)
