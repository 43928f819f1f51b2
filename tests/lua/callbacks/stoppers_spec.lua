local etude = require("etude")
local logged_run = require("support.logged_run")

local EarlyStopper, ThresholdStopper =
  etude.callbacks.EarlyStopper, etude.callbacks.ThresholdStopper

-- A run in which the metric `name` is script[epoch] in each epoch, counted from 1, and then stays.
local function scripted(name, script, stopper, options)
  local value
  local Scripted = etude.metric("Scripted")
  function Scripted:measure()
    return { count = 1 }
  end
  function Scripted:finish()
    return value
  end
  local prompter = {}
  function prompter:batch_start(state)
    value = script[math.min(#script, state.timestamp.epoch + 1)]
  end

  options = options or {}
  local metrics = { [name] = Scripted() }
  options.model =
    etude.Classifier(etude.nn.Linear(4, 3), { train_metrics = metrics, val_metrics = metrics })
  options.eval_dataloader = logged_run.loader()
  options.callbacks = { prompter, stopper, table.unpack(options.callbacks or {}) }
  options.max_duration = "20ep"
  return (logged_run.trainer(options))
end

local function batches_trained(...)
  local trainer = scripted(...)
  trainer:fit()
  return trainer.state.timestamp.batch
end

describe("EarlyStopper", function()
  it("stops once the best value is older than its patience", function()
    local script = { 1, 2, 2, 3, 1 }
    assert.are.equal(6 * 5, batches_trained("score", script, EarlyStopper({ monitor = "score" })))
    local on_training =
      EarlyStopper({ monitor = "score", dataloader_label = "train", patience = 2 })
    assert.are.equal(7 * 5, batches_trained("score", script, on_training))
    local by_batch =
      EarlyStopper({ monitor = "score", dataloader_label = "train", patience = "6ba" })
    assert.are.equal(6 + 7, batches_trained("score", script, by_batch))
  end)

  it("wants a gain above min_delta", function()
    local stopper = EarlyStopper({ monitor = "score", min_delta = 0.5 })
    assert.are.equal(3 * 5, batches_trained("score", { 1, 1.25, 1.5, 9 }, stopper))
  end)

  it("knows that losses should fall, unless it is told otherwise", function()
    local script = { 4, 3, 2, 1 }
    for _, name in ipairs({ "cross_entropy", "perplexity", "mean_squared_error", "loss" }) do
      assert.are.equal(6 * 5, batches_trained(name, script, EarlyStopper({ monitor = name })))
    end
    assert.are.equal(
      3 * 5,
      batches_trained("loss", script, EarlyStopper({ monitor = "loss", comp = "gt" }))
    )
  end)

  it("never takes NaN for the best value", function()
    assert.are.equal(
      4 * 5,
      batches_trained("score", { 0 / 0, 1, 0 / 0 }, EarlyStopper({ monitor = "score" }))
    )
  end)

  it("row 6: stops at the same step if restarted after every evaluation", function()
    local function new_trainer(options)
      return scripted("score", { 1 }, EarlyStopper({ monitor = "score", patience = 3 }), options)
    end
    local saved, batches = nil, {}
    local killer = {}
    function killer:epoch_checkpoint(state)
      saved = state:state_dict()
      error("killed")
    end
    for attempt = 1, 6 do
      local trainer = new_trainer({ callbacks = { killer } })
      if saved then
        trainer.state:load_state_dict(saved)
      end
      local finished, problem = pcall(trainer.fit, trainer)
      assert.is_truthy(finished or problem:find("killed"), problem)
      batches[attempt] = trainer.state.timestamp.batch
    end
    assert.are.same({ 5, 10, 15, 20, 25, 25 }, batches)

    local unbroken = new_trainer()
    unbroken:fit()
    assert.are.equal(25, unbroken.state.timestamp.batch)
  end)

  it("suggests the name that was meant, before the first step", function()
    for message, options in pairs({
      ["has no metric 'scoer'; did you mean 'score'?"] = { monitor = "scoer" },
      ["did you mean 'eval'?"] = { monitor = "score", dataloader_label = "evl" },
    }) do
      local trainer = scripted("score", { 1 }, EarlyStopper(options))
      assert.error_matches(function()
        trainer:fit()
      end, message, 1, true)
      assert.are.equal(0, trainer.state.timestamp.batch)
    end
  end)
end)

describe("ThresholdStopper", function()
  local function stopper(options)
    options.monitor, options.threshold = "score", 2
    return ThresholdStopper(options)
  end

  it("stops on strictly passing the threshold", function()
    assert.are.equal(3 * 5, batches_trained("score", { 1, 2, 3 }, stopper({})))
    assert.are.equal(3 * 5, batches_trained("score", { 3, 2, 1 }, stopper({ comp = "less" })))
    local by_batch = stopper({ dataloader_label = "train", stop_on_batch = true })
    assert.are.equal(2 * 5 + 1, batches_trained("score", { 1, 2, 3 }, by_batch))
  end)

  it("lets a later fit go on, and ignores an evaluation outside a fit", function()
    local trainer = scripted("score", { 3 }, stopper({}))
    trainer:fit()
    trainer.state.max_duration = "8ba"
    trainer:eval()
    trainer:fit()
    assert.are.equal(8, trainer.state.timestamp.batch)
  end)

  it("lets a later fit go on in a run that is resumed between the two", function()
    local first, second =
      scripted("score", { 3 }, stopper({})), scripted("score", { 3 }, stopper({}))
    first:fit()
    second.state:load_state_dict(first.state:state_dict())
    second:fit({ duration = "3ba" })
    assert.are.equal(8, second.state.timestamp.batch)
  end)

  it("reads a due evaluation that follows a callback's own", function()
    local trainer
    local evaluate = {}
    function evaluate.eval_before_all()
      trainer:eval()
    end
    local at_once = ThresholdStopper({ monitor = "accuracy", threshold = -1 })
    trainer = logged_run.trainer({
      eval_dataloader = logged_run.loader(),
      callbacks = { at_once, evaluate },
    })
    trainer:fit()
    assert.are.equal(1, trainer.state.timestamp.epoch)
  end)

  it("refuses a metric that is no number", function()
    assert.error_matches(function()
      batches_trained("score", { { 1, 2 } }, stopper({}))
    end, "ThresholdStopper needs a number, but 'score' is a table")
  end)
end)
