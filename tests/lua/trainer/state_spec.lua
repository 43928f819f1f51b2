local etude = require("etude")
local runs = require("support.runs")

local function at(event, act, options)
  options = options or {}
  options.callbacks =
    { {
      [event] = function(_, state, logger)
        act(state, logger)
      end,
    } }
  local trainer = runs.line(options)
  trainer:fit()
  return trainer
end

local function weight(trainer)
  return trainer.state.model.w:item()
end

-- From w = 0, the first batch has x = 1, 2: the gradient is -2 * mean(2 x^2) = -10.
local ONE_STEP = 0.1

describe("state", function()
  it("says where a microbatch lies in its batch", function()
    local places = {}
    at("before_forward", function(state)
      table.insert(places, state.microbatch)
    end, { train_dataloader = runs.line_loader(3, 3), device_train_microbatch_size = 2 })
    assert.are.same(
      { { first = 1, rows = 2, batch_rows = 3 }, { first = 3, rows = 1, batch_rows = 3 } },
      places
    )
  end)

  it("rehearses a batch without training on it, and only before the batch starts", function()
    local function rehearse(state)
      state:rehearse({ input = state.batch.input * 9, target = state.batch.target })
    end
    assert.near(ONE_STEP, weight(at("after_dataloader", rehearse, { max_duration = "1ba" })), 1e-7)
    assert.error_matches(function()
      at("after_backward", rehearse)
    end, "only at after_dataloader")
  end)

  it("shows a run that can be worked out by hand", function()
    local trainer = runs.line({ max_duration = "1ba" })
    trainer:fit()
    assert.near(ONE_STEP, weight(trainer), 1e-7)
    assert.are.equal(10, trainer.state.loss:item())
    assert.are.same({ ["loss/train/total"] = 10 }, trainer.state.total_loss_dict)
  end)

  it("uses SGD at 0.1 by default", function()
    local trainer = etude.Trainer({
      model = runs.Line(),
      train_dataloader = runs.line_loader(2, 2),
      max_duration = 1,
    })
    trainer:fit()
    assert.near(1, weight(trainer), 1e-6)
  end)

  it("takes a new batch, new outputs and a new loss", function()
    local function after_one_step(event, act)
      return weight(at(event, act, { max_duration = "1ba" }))
    end
    assert.near(
      -ONE_STEP,
      after_one_step("batch_start", function(state)
        state.batch = { input = state.batch.input, target = -state.batch.target }
      end),
      1e-7
    )
    assert.near(
      2 * ONE_STEP,
      after_one_step("after_forward", function(state)
        state.outputs = state.outputs * 2
      end),
      1e-7
    )
    assert.near(
      3 * ONE_STEP,
      after_one_step("after_loss", function(state)
        state.loss = state.loss * 3
      end),
      1e-7
    )
  end)

  it("trains a new model, and new parameters of the old one", function()
    local replacement = runs.Line(0)
    at("batch_start", function(state)
      state.model = replacement
    end, { max_duration = "1ba" })
    assert.near(ONE_STEP, replacement.w:item(), 1e-7)

    local trainer = at("batch_start", function(state)
      state.model.w = etude.nn.Parameter(etude.zeros({ 1 }))
    end)
    assert.near(0.5, weight(trainer), 1e-6) -- the second batch alone: 0.01 * 4 * mean(9, 16)
  end)

  it("ends the run early or late", function()
    assert.are.equal(
      1,
      at("batch_end", function(state)
        state:stop_training()
      end).state.timestamp.batch
    )
    assert.are.equal(
      1,
      at("before_forward", function(state)
        state:stop_training()
      end).state.timestamp.batch
    )
    assert.are.equal(
      5,
      at("epoch_end", function(state)
        state.max_duration = "5ba"
      end).state.timestamp.batch
    )
  end)

  it("moves elapsed_duration with each batch", function()
    local seen = {}
    at("batch_start", function(state)
      seen[#seen + 1] = state:elapsed_duration()
    end, { max_duration = "2ep" })
    assert.are.same({ 0, 0.25, 0.5, 0.75 }, seen)
  end)

  it("refuses a write that could have no effect", function()
    local message = runs.error_of(function()
      at("batch_end", function(state)
        state.loss = state.loss * 2
      end)
    end)
    assert.matches(
      "state_spec.lua:%d+: setting state.loss has no effect at batch_end; set it at after_loss",
      message
    )
    assert.error_matches(function()
      at("before_train_batch", function(state)
        state.batch = {}
      end)
    end, "no effect at before_train_batch")
    assert.error_matches(function()
      runs.line().state.timestamp.batch = 3
    end, "state.timestamp.batch cannot be set")
  end)

  it("suggests the field that was meant", function()
    local state = runs.line().state
    assert.error_matches(function()
      return state.timestmap
    end, "did you mean 'timestamp'")
    assert.error_matches(function()
      state.max_duraton = "1ep"
    end, "did you mean 'max_duration'")
  end)

  it("replays a batch, as SAM does", function()
    -- The loss is w^2 / 2, from w = 1. The gradient at w + 0.5 is 1.5, and SGD at 0.1 gives 0.85.
    local model = runs.Line(1)
    function model.loss()
      return (model.w * model.w):sum() / 2
    end
    local trainer = at("after_train_batch", function(state)
      etude.no_grad(model.w.add_, model.w, state.replay == 0 and 0.5 or -0.5)
      if state.replay == 0 then
        state:replay_batch()
      end
    end, { model = model, max_duration = "1ba", optimizers = etude.optim.SGD({ lr = 0.1 }) })
    assert.near(0.85, model.w:item(), 1e-6)
    assert.are.equal(0.5, trainer.state.loss:item())
    assert.are.equal(2, trainer.state.timestamp.sample)
  end)

  it("calls what is deferred when the batch or the pass is over, even after an error", function()
    local calls, listener = {}, {}
    for _, event in ipairs({ "before_forward", "after_loss", "eval_start" }) do
      listener[event] = function(_, state)
        state:defer(function()
          table.insert(calls, event)
        end)
        assert(event ~= "eval_start", "planned")
      end
    end
    function listener.batch_end(_, state)
      table.insert(calls, "batch_end")
      assert.error_matches(function()
        state:defer(print)
      end, "defer can be called only from before_train_batch")
    end
    local trainer = runs.line({
      max_duration = "1ba",
      eval_dataloader = runs.line_loader(2, 2),
      callbacks = listener,
    })
    assert.error_matches(function()
      trainer:fit()
    end, "planned")
    assert.are.same({ "after_loss", "before_forward", "batch_end", "eval_start" }, calls)
  end)

  it("gives a replay a fresh batch and fresh random numbers", function()
    local seen = {}
    local trainer = runs.line({
      max_duration = "1ba",
      callbacks = {
        {
          before_forward = function(_, state)
            seen[#seen + 1] = { state.batch.input:totable(), etude.random.uniform() }
            state.batch.input = state.batch.input * 2
          end,
          after_train_batch = function(_, state)
            return state.replay == 0 and state:replay_batch()
          end,
        },
      },
    })
    trainer:fit()
    assert.are.same(seen[1][1], seen[2][1])
    assert.are_not.equal(seen[1][2], seen[2][2])
  end)
end)

describe("logging", function()
  it("gives the clock, the loss and the metrics of each batch", function()
    local memory = etude.loggers.InMemory()
    runs.classifier({ loggers = memory }):fit()
    assert.are.same({ 0, 1, 2, 3, 4, 5 }, memory:get_timeseries("time/batch")["time/batch"])
    assert.are.same({ 0, 8, 16, 22, 30, 38 }, memory:get_timeseries("time/sample")["time/sample"])
    assert.are.equal(6, #memory.data["loss/train/total"])
    assert.are.equal(2, #memory.data["metrics/eval/accuracy"])

    local batches = memory:get_timeseries("metrics/train/accuracy")["metrics/train/accuracy"]
    local epoch = (8 * batches[4] + 8 * batches[5] + 6 * batches[6]) / 22
    assert.near(epoch, memory.most_recent_values["metrics/train_epoch/accuracy"], 1e-12)
  end)

  it("gives each part of a loss", function()
    local model, memory = runs.Line(), etude.loggers.InMemory()
    function model.loss(_, outputs, batch)
      return { fit = etude.mse_loss(outputs, batch.target), size = outputs + batch.input }
    end
    runs.line({ model = model, max_duration = "1ba", grad_accum = 2, loggers = memory }):fit()
    local values = memory.most_recent_values
    assert.are.same(
      { 10, 1.5, 11.5 },
      { values["loss/train/fit"], values["loss/train/size"], values["loss/train/total"] }
    )
  end)

  it("changes no bit, and neither does reading values in mid-step", function()
    local quiet = runs.classifier()
    quiet:fit()
    local function read(_, state)
      state.outputs:totable()
    end
    local watched = runs.classifier({
      loggers = etude.loggers.InMemory(),
      callbacks = { { after_forward = read, after_loss = read, after_backward = read } },
    })
    watched:fit()
    assert.are.same(runs.weights(quiet), runs.weights(watched))
  end)

  it("goes on when a logger fails", function()
    local trainer = runs.line({
      loggers = {
        {
          log_metrics = function()
            error("disk on fire")
          end,
        },
      },
    })
    local warnings = runs.warnings(function()
      trainer:fit()
    end)
    assert.are.equal(1, #warnings)
    assert.matches("disk on fire", warnings[1])
    assert.are.equal(2, trainer.state.timestamp.batch)
  end)
end)
