local etude = require("etude")
local runs = require("support.runs")
local small_run = require("support.small_run")
local tables = require("etude.tables")

local SAM = etude.algorithms.SAM

-- The loss is half the squared length of the weights, so the gradient is the weights.
local Bowl = etude.model("Bowl")

function Bowl:init(values)
  self.w = etude.nn.Parameter(etude.tensor(values, "float32"))
end

function Bowl:forward()
  return self.w:square():sum() / 2
end

function Bowl.loss(_, outputs)
  return outputs
end

local function bowl_trainer(values, algorithms, options)
  return runs.line(tables.merge({
    model = Bowl(values),
    algorithms = algorithms,
    optimizers = etude.optim.SGD({ lr = 0.1 }),
    max_duration = "1ba",
  }, options or {}))
end

local function trained(values, algorithms, options)
  local trainer = bowl_trainer(values, algorithms, options)
  trainer:fit()
  return table.unpack(trainer.state.model.w:totable())
end

describe("SAM", function()
  it("skips a step whose first pass overflows float16, also under NaNMonitor", function()
    local model = etude.Regressor(etude.nn.Linear(1, 1, { bias = false }))
    local before = model.module.weight:item()
    local samples = { input = etude.ones({ 2, 1 }), target = etude.full({ 2, 1 }, 100.0) }
    runs.warnings(function()
      runs
        .line({
          model = model,
          train_dataloader = etude.data.Loader(etude.data.tensors(samples), { batch_size = 2 }),
          precision = "amp_fp16",
          algorithms = etude.algorithms.SAM(),
          callbacks = etude.callbacks.NaNMonitor(),
        })
        :fit()
    end)
    assert.are.equal(before, model.module.weight:item())
  end)

  it("steps with the gradient from uphill", function()
    assert.is_near(0.85, trained({ 1 }, SAM({ rho = 0.5 })), 1e-6)
    local first, second = trained({ 3, 4 }, SAM({ rho = 5 }), { device_train_microbatch_size = 1 })
    assert.is_near(3 - 0.6, first, 1e-6)
    assert.is_near(4 - 0.8, second, 1e-6)
  end)

  it("acts on every interval-th batch, counting from 1", function()
    local weight = trained({ 1 }, SAM({ rho = 0.5, interval = 2 }), { max_duration = "3ba" })
    assert.is_near((0.9 - 0.14) * 0.9, weight, 1e-6)
  end)

  it("takes the step at a loss of exactly 0", function()
    local model = Bowl({ 1 })
    function model.loss(_, outputs)
      return outputs - outputs:detach()
    end
    assert.is_near(0.85, trained({ 1 }, SAM({ rho = 0.5 }), { model = model }), 1e-6)
  end)

  it("has the gradients clipped in both passes, however the two are listed", function()
    -- (0.6, 4) is clipped to (0.6, 0.8), which leads to (0.7, 4.13), and that to (0.7, 0.8).
    local function methods()
      return SAM({ rho = 1 / 6 }),
        etude.algorithms.GradientClipping({ clipping_type = "value", clipping_threshold = 0.8 })
    end
    local sam, clipping = methods()
    local other_sam, other_clipping = methods()
    for _, listed in ipairs({ { sam, clipping }, { other_clipping, other_sam } }) do
      local first, second = trained({ 0.6, 4 }, listed)
      assert.is_near(0.6 - 0.07, first, 1e-6)
      assert.is_near(4 - 0.08, second, 1e-6)
    end
  end)

  it("counts the batch once in statistics, metrics and the logged loss", function()
    local function after_one_batch(algorithms)
      local options = { algorithms = algorithms, max_duration = "1ba", grad_accum = 2 }
      local trainer = small_run.trainer(nil, options)
      trainer:fit()
      local weights, state = small_run.weights(trainer), trainer.state
      assert.are.equal(2, weights["module.1.num_batches_tracked"])
      return { weights["module.1.running_var"], state.train_metrics, state.total_loss_dict }
    end
    assert.are.same(after_one_batch({}), after_one_batch(SAM({ rho = 5 })))
  end)

  it("puts the weights back if the second pass fails", function()
    local failing = {}
    function failing.after_backward(_, state)
      assert(state.replay == 0, "planned")
    end
    local trainer = bowl_trainer({ 1 }, SAM(), { callbacks = failing })
    assert.error_matches(function()
      trainer:fit()
    end, "planned")
    assert.are.equal(1, trainer.state.model.w:item())
  end)

  it("skips the step under float16 if either pass overflows", function()
    for replay = 0, 1 do
      local spoiler = {}
      function spoiler.after_backward(_, state)
        state.model.w.grad:mul_(state.replay == replay and math.huge or 1)
      end
      local _, weight = runs.warnings(function()
        return trained({ 0.1 }, SAM(), { callbacks = spoiler, precision = "amp_fp16" })
      end)
      assert.are.equal(etude.tensor(0.1):item(), weight)
    end
  end)

  it("has a functional form, for weights of any type", function()
    for _, dtype in ipairs({ "bfloat16", "float32", "float64" }) do
      local model = Bowl({ 1 }):to(dtype)
      local function backward()
        model():backward()
      end
      backward()
      etude.functional.compute_sam_gradients(model:parameters(), backward, { rho = 0.5 })
      assert.is_near(1.5, model.w.grad:item(), 1e-6)
      assert.are.equal(1, model.w:item())
    end
  end)
end)
