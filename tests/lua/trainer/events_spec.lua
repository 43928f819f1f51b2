local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")
local suite = require("support.suite")

local function words(text)
  local list = {}
  for word in text:gmatch("%S+") do
    list[#list + 1] = word
  end
  return list
end

local MICROBATCH =
  " before_forward after_forward before_loss after_loss before_backward after_backward "
local BEFORE = " before_dataloader after_dataloader batch_start before_train_batch "
local BATCH = BEFORE .. MICROBATCH .. " after_train_batch batch_end batch_checkpoint "
local EVAL_BATCH = " eval_batch_start eval_before_forward eval_after_forward eval_batch_end "
local PASS = " eval_start " .. EVAL_BATCH .. " eval_end "
local START = "init before_load after_load fit_start iteration_start epoch_start "

local function events_of(options, act)
  local recorder, seen = runs.recorder()
  options.callbacks = { recorder }
  local trainer = runs.line(options)
  if act then
    act(trainer, seen)
  else
    trainer:fit()
  end
  return seen
end

describe("the order of events", function()
  it("follows an epoch with its evaluation", function()
    local evaluation = " eval_before_all" .. PASS .. "eval_after_all "
    assert.are.same(
      words(
        START
          .. BATCH
          .. BATCH
          .. "before_dataloader epoch_end"
          .. evaluation
          .. "epoch_checkpoint fit_end"
      ),
      events_of({ eval_dataloader = runs.line_loader(2, 2) })
    )
  end)

  it("repeats the inner events for each microbatch", function()
    assert.are.same(
      words(
        START
          .. BEFORE
          .. MICROBATCH
          .. MICROBATCH
          .. "after_train_batch batch_end batch_checkpoint fit_end"
      ),
      events_of({ max_duration = "1ba", grad_accum = 2 })
    )
  end)

  it("evaluates a run that ends in mid-epoch before fit_end", function()
    assert.are.same(
      words(START .. BATCH .. "eval_before_all" .. PASS .. "eval_after_all fit_end"),
      events_of({ max_duration = "1ba", eval_dataloader = runs.line_loader(2, 2) })
    )
  end)

  it("has its own events for eval and predict", function()
    local seen = events_of({ eval_dataloader = runs.line_loader(2, 2) }, function(trainer)
      trainer:eval()
      trainer:predict(runs.line_loader(2, 2))
    end)
    local prediction = "predict_start predict_batch_start predict_before_forward"
      .. " predict_after_forward predict_batch_end predict_end"
    assert.are.same(
      words(
        "init before_load after_load eval_standalone_start"
          .. PASS
          .. "eval_standalone_end "
          .. prediction
      ),
      seen
    )
  end)

  it("ends iterations of epochs or of tokens", function()
    local function iterations(options)
      local recorder, seen = runs.recorder({ "iteration_end" }, function(state)
        return state.timestamp.batch
      end)
      options.callbacks, options.max_duration = { recorder }, "2iter"
      options.get_num_tokens_in_batch = function(batch)
        return 5 * #batch.input
      end
      runs.line(options):fit()
      return seen
    end
    assert.are.same({ 4, 8 }, iterations({ iteration_length = "2ep" }))
    assert.are.same({ 3, 6 }, iterations({ iteration_length = "25tok" }))
  end)

  it("runs algorithms, callbacks, then loggers, and the reverse at init", function()
    local order = {}
    local function named(name)
      local function note()
        order[#order + 1] = name
      end
      return { init = note, before_loss = note, after_loss = note }
    end
    runs
      .line({
        max_duration = "1ba",
        algorithms = { named("a1"), named("a2") },
        callbacks = { named("c1"), named("c2") },
        loggers = { named("l") },
      })
      :fit()
    assert.are.same(words("l c1 c2 a1 a2  a1 a2 c1 c2 l  a2 a1 c1 c2 l"), order)
  end)

  suite.it_with_peers("matches a real Composer run, but for the closing evaluation", function()
    local script = suite.root .. "/tests/lua/trainer/composer_events.py"
    local output = command.output_of({ suite.composer_python, script }, { timeout = 300 })
    local lines = output:gmatch("events: ([^\n]*)")

    local function ours(options)
      options.eval_dataloader, options.device_train_microbatch_size = runs.line_loader(2, 2), 1
      return events_of(options, function(trainer)
        trainer:fit()
        trainer:eval()
        trainer:predict(runs.line_loader(2, 2))
      end)
    end
    assert.are.same(words(lines()), ours({ max_duration = "2ep" }))
    assert.are.same(words(lines()), ours({ max_duration = "4ba", eval_interval = "1ba" }))

    local closing_first = lines():gsub("fit_end (eval_before_all .- eval_after_all)", "%1 fit_end")
    assert.are.same(words(closing_first), ours({ max_duration = "3ba" }))
  end)
end)

describe("a listener", function()
  it("is refused if a method is nearly named after an event", function()
    assert.error_matches(function()
      runs.line({ callbacks = { { batch_ends = function() end } } })
    end, "did you mean 'batch_end'")
    assert.error_matches(function()
      runs.line({ callbacks = { { on_epoch_end = function() end } } })
    end, "did you mean 'epoch_end'")
  end)

  it("is refused if it would never be called", function()
    assert.error_matches(function()
      runs.line({ callbacks = { { count = 0 } } })
    end, "callback 1 has no method named after an event")
    assert.error_matches(function()
      runs.line({ algorithms = { etude.algorithms.CutMix } })
    end, "call a class to make one")
  end)

  it("ends the fit with its own error, at its own line, and the fit can go on", function()
    local fails = true
    local trainer = runs.line({
      callbacks = {
        {
          batch_start = function(_, state)
            if fails and state.timestamp.batch == 1 then
              error("on purpose")
            end
          end,
        },
      },
    })
    assert.matches("^[^\n]*events_spec.lua:%d+: on purpose", select(2, pcall(trainer.fit, trainer)))
    assert.are.equal(1, trainer.state.timestamp.batch)

    fails = false
    trainer:fit()
    local unbroken = runs.line()
    unbroken:fit()
    assert.are.same(runs.weights(unbroken), runs.weights(trainer))
  end)

  it("can raise a table, which arrives as it is", function()
    local raised = {}
    local trainer = runs.line({
      callbacks = { {
        fit_start = function()
          error(raised)
        end,
      } },
    })
    assert.are.equal(raised, select(2, pcall(trainer.fit, trainer)))
  end)

  it("is closed once, even if another fails to close", function()
    local closed = 0
    local trainer = runs.line({
      callbacks = {
        {
          close = function()
            error("stuck")
          end,
        },
        {
          close = function()
            closed = closed + 1
          end,
        },
      },
    })
    local warnings = runs.warnings(function()
      trainer:close()
      trainer:close()
    end)
    assert.are.equal(1, closed)
    assert.matches("failed to close: .*stuck", warnings[1])
    assert.error_matches(function()
      trainer:fit()
    end, "has been closed")
  end)

  it("is closed when the trainer is collected", function()
    local batches
    runs
      .line({
        callbacks = {
          {
            close = function(_, state)
              batches = state.timestamp.batch
            end,
          },
        },
      })
      :fit()
    collectgarbage()
    collectgarbage()
    assert.are.equal(2, batches)
  end)

  it("draws the same numbers whoever else draws", function()
    local function draws(others)
      local recorder, seen = runs.recorder({ "batch_end" }, function()
        return etude.random.uniform()
      end)
      recorder.name = "watched"
      runs.line({ callbacks = { others or recorder, others and recorder } }):fit()
      return seen
    end
    local alone = draws()
    assert.are_not.equal(alone[1], alone[2])
    assert.are.same(
      alone,
      draws({
        batch_end = function()
          etude.randn({ 3 })
        end,
      })
    )
  end)
end)
