local etude = require("etude")
local runs = require("support.runs")
local small_run = require("support.small_run")
local tables = require("etude.tables")

local SWA = etude.algorithms.SWA

-- Before each batch the weight is set to the batch's number squared, and no step moves it.
local function squares_run(options, duration, watcher)
  local setter = {}
  function setter.batch_start(_, state)
    etude.no_grad(state.model.w.fill_, state.model.w, (state.timestamp.batch + 1) ^ 2)
  end
  return runs.line({
    algorithms = SWA(options),
    callbacks = { setter, watcher },
    optimizers = etude.optim.SGD({ lr = 0 }),
    max_duration = duration,
  })
end

local function weight_after(options, duration)
  local trainer = squares_run(options, duration)
  trainer:fit()
  return trainer.state.model.w:item()
end

local function rates(options)
  local recorder, seen = runs.recorder({ "batch_end" }, function(state)
    return ("%.4g"):format(state.optimizers[1].param_groups[1].lr * 1000)
  end)
  local span = { swa_start = "0.25dur", swa_end = "0.75dur", update_interval = "1ba" }
  runs
    .line({
      algorithms = SWA(tables.merge(span, { schedule_swa_lr = true }, options)),
      callbacks = recorder,
      optimizers = etude.optim.SGD({ lr = 0.008 }),
      schedulers = etude.schedulers.Linear(),
      max_duration = "8ba",
    })
    :fit()
  return table.concat(seen, " ")
end

describe("SWA", function()
  it("ends on the plain mean of the snapshots", function()
    local by_epoch = { swa_start = "2ep", swa_end = "4ep" }
    assert.is_near((16 + 36 + 64) / 3, weight_after(by_epoch, "4ep"), 1e-5)
    local by_batch = { swa_start = "0.5dur", swa_end = "1dur", update_interval = "2ba" }
    assert.is_near((9 + 25) / 2, weight_after(by_batch, "6ba"), 1e-5)
  end)

  it("ends on the mean when the run ends in mid-epoch", function()
    assert.is_near((16 + 36 + 49) / 3, weight_after({ swa_start = "0.5dur" }, "7ba"), 1e-5)
  end)

  it("has the mean in place for the last batch's evaluation and checkpoint", function()
    for mean, options in pairs({
      [(16 + 36 + 64) / 3] = { swa_start = "0.5dur" },
      [(36 + 64) / 2] = { swa_start = "3ep", swa_end = "4ep" },
      [(49 + 64) / 2] = { swa_start = "3ep", swa_end = "4ep", update_interval = "1ba" },
    }) do
      local recorder, seen = runs.recorder({ "batch_checkpoint", "fit_end" }, function(state)
        return state.model.w:item()
      end)
      squares_run(options, "4ep", recorder):fit()
      assert.is_near(mean, seen[8], 1e-5)
      assert.are.equal(seen[8], seen[9])
    end
  end)

  it("averages again in a later fit", function()
    local trainer = squares_run({ swa_start = "0.75dur" }, "4ep")
    trainer:fit()
    trainer:fit({ reset_time = true })
    assert.is_near((36 + 64) / 2, trainer.state.model.w:item(), 1e-5)
    trainer:fit({ duration = "2ep" })
    assert.is_near((100 + 144) / 2, trainer.state.model.w:item(), 1e-5)
  end)

  it("trains on from the mean", function()
    assert.are.equal(100, weight_after({ swa_start = "2ep", swa_end = "4ep" }, "5ep"))
  end)

  it("anneals to the swa_lr that it is given, and then hands back to the scheduler", function()
    assert.are.equal("8 7 5 3 1 1 2 1", rates({ swa_lr = 0.001, anneal_steps = 3 }))
    local cosine = { swa_lr = 0.003, anneal_steps = 3, anneal_strategy = "cos" }
    assert.are.equal("8 7 6 4 3 3 2 1", rates(cosine))
    assert.are.equal("8 7 7 7 7 7 2 1", rates({}))
  end)

  it("resumes bit for bit while it anneals", function()
    local function options(callbacks)
      local swa = SWA({
        swa_start = "0.25dur",
        swa_end = "0.8dur",
        update_interval = "1ba",
        schedule_swa_lr = true,
        swa_lr = 0.05,
      })
      return { algorithms = swa, schedulers = etude.schedulers.Linear(), callbacks = callbacks }
    end
    local taker, saved = {}, nil
    function taker.epoch_checkpoint(_, state)
      saved = saved or runs.frozen(state:state_dict())
    end
    local whole, resumed = small_run.fit(nil, options(taker)), small_run.trainer(nil, options())
    resumed.state:load_state_dict(saved)
    resumed:fit()
    assert.are.same(whole, small_run.weights(resumed))
  end)

  it("warns if statistics cannot be refreshed, or the mean is never used", function()
    local function warnings(options)
      return (
        small_run.warnings_of(function()
          small_run.fit(nil, { algorithms = SWA(options) })
        end)
      )
    end
    assert.matches("no batch is left", warnings({ swa_end = "1dur" }))
    assert.matches("ended with 2 snapshots", warnings({ swa_start = "1ep", swa_end = "3ep" }))
    assert.are.equal(
      "",
      warnings({ swa_start = "0.5dur", swa_end = "0.8dur", update_interval = "1ba" })
    )
  end)

  it("refuses options that do not fit together", function()
    for message, options in pairs({
      ["both be in dur or in ep"] = { swa_start = "1ep" },
      ["must come before"] = { swa_start = "0.98dur" },
      ["in ba or ep"] = { update_interval = "5sp" },
      ["no effect without schedule_swa_lr"] = { swa_lr = 0.1 },
    }) do
      assert.error_matches(function()
        SWA(options)
      end, message)
    end
  end)

  it("has a functional form, which averages parameters and copies buffers", function()
    local model, mean = etude.nn.BatchNorm1d(1), etude.nn.BatchNorm1d(1)
    for index, value in ipairs({ 2, 4, 9 }) do
      etude.no_grad(model.weight.fill_, model.weight, value)
      model.running_mean:fill_(value)
      etude.functional.compute_swa(model, mean, { n_averaged = index - 1 })
    end
    assert.is_near(5, mean.weight:item(), 1e-6)
    assert.are.equal(9, mean.running_mean:item())
  end)
end)
