local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")
local small_run = require("support.small_run")

local NoOpModel = etude.algorithms.NoOpModel

describe("NoOpModel", function()
  it("starts at a loss of a quarter of the mean square, and loads every batch", function()
    local recorder, seen = runs.recorder({ "after_loss" }, function(state)
      return { loss = state.loss:item(), input = state.batch.input:totable() }
    end)
    local model = runs.Line(3)
    runs.line({ model = model, algorithms = NoOpModel(), callbacks = recorder }):fit()
    assert.are.same({ loss = 0.25 * (4 + 16) / 2, input = { 1, 2 } }, seen[1])
    assert.are.same({ 3, 4 }, seen[2].input)
    assert.is_near(0.4 ^ 2 * (36 + 64) / 2, seen[2].loss, 1e-5) -- w has gone from 1.5 to 1.4
    assert.are.equal(3, model.w:item())
  end)

  it("takes a recipe's optimizer with its groups, bound or not", function()
    for _, is_bound in ipairs({ false, true }) do
      local model = small_run.model()
      local optimizer = etude.optim.SGD({ lr = 0.1, groups = { { match = "bias$", lr = 1 } } })
      local weights = small_run.fit(nil, {
        model = model,
        algorithms = NoOpModel(),
        optimizers = is_bound and optimizer:bind(model.module) or optimizer,
      })
      assert.is_near(1, weights.weights[1], 0.1)
    end
  end)

  it("is replayed by a run that lacks it", function()
    local folder <close> = command.temporary_folder()
    local whole = small_run.fit(folder.path, { algorithms = NoOpModel() })
    local warnings, resumed = small_run.warnings_of(function()
      return small_run.fit(nil, { load_path = folder.path .. "/4.safetensors" })
    end)
    assert.matches("had no_op_model, which this run lacks", warnings)
    assert.are.same(whole, resumed)
  end)

  it("has a functional form, whose evaluation gives the target", function()
    local model, batch = small_run.model(), { label = etude.tensor({ 2, 4 }) }
    assert.are.equal(1, etude.functional.apply_no_op_model(model, { target_key = "label" }))
    assert.are.equal(0, etude.functional.apply_no_op_model(model, { target_key = "label" }))
    assert.are.same({ 3, 6 }, model(batch):totable())
    assert.are.same({ 2, 4 }, model:eval_forward(batch):totable())
  end)
end)
