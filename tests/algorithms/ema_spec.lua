local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")
local small_run = require("support.small_run")
local tables = require("etude.tables")

local EMA, nn = etude.algorithms.EMA, etude.nn

-- The weight is 0 after the first batch, and 8 from then on.
local function averages_of_a_jump(options, duration)
  local ema, jumper = EMA(options), {}
  function jumper.batch_start(_, state)
    etude.no_grad(state.model.w.fill_, state.model.w, state.timestamp.batch == 0 and 0 or 8)
  end
  local recorder, seen = {}, {}
  function recorder.batch_end()
    table.insert(seen, ema.evaluated_weights and ema.evaluated_weights.w:item() or "none")
  end
  local optimizers = etude.optim.SGD({ lr = 0 })
  runs
    .line({
      algorithms = ema,
      callbacks = { jumper, recorder },
      optimizers = optimizers,
      max_duration = duration,
    })
    :fit()
  return seen
end

local function with_ema(options)
  local ema = EMA({ half_life = "2ba" })
  return tables.merge({ algorithms = ema, eval_dataloader = small_run.loader() }, options or {}),
    ema
end

local function both_sets(trainer)
  local average = {}
  for name, tensor in pairs(trainer.state.algorithms[1].evaluated_weights) do
    average[name] = tensor:totable()
  end
  return { training = small_run.weights(trainer), average = average }
end

local function loss_of(trainer)
  return trainer:eval({ eval_dataloader = small_run.loader() }).eval.cross_entropy
end

describe("EMA", function()
  it("halves the gap to a fixed weight in each half-life", function()
    local seen = averages_of_a_jump({ half_life = "2ba" }, "7ba")
    for index, expected in ipairs({ 0, 4, 6, 7 }) do
      assert.is_near(expected, seen[2 * index - 1], 1e-5)
    end
  end)

  it("takes a smoothing alone, an interval and a start", function()
    assert.are.same({ 0, 2, 3.5 }, averages_of_a_jump({ smoothing = 0.75 }, "3ba"))
    local sparse = { half_life = "2ba", update_interval = "2ba" }
    assert.are.same({ 0, 4, 4, 6 }, averages_of_a_jump(sparse, "4ba"))
    assert.are.same({ "none", 8, 8 }, averages_of_a_jump({ ema_start = "2ba" }, "3ba"))
  end)

  it("refuses times that do not fit together", function()
    for message, options in pairs({
      ["not both"] = { half_life = "1ba", smoothing = 0.5 },
      ["one unit"] = { half_life = "1ep", update_interval = "5ba" },
      ["half_life must be at least 1, in ba or ep"] = { half_life = "0.1dur" },
      ["update_interval must be at least 1"] = { update_interval = "0ba" },
    }) do
      assert.error_matches(function()
        EMA(options)
      end, message)
    end
  end)

  it("shows the average to evaluation and prediction, and to no other event", function()
    local ema, watcher, seen = EMA({ smoothing = 1 }), {}, {}
    local events = { "eval_before_all", "eval_start", "eval_end", "eval_after_all" }
    table.move({ "epoch_checkpoint", "fit_end", "predict_start", "predict_end" }, 1, 4, 5, events)
    for _, event in ipairs(events) do
      watcher[event] = function(_, state)
        seen[#seen + 1] = state.model.w:item() == ema.evaluated_weights.w:item() and event or nil
      end
    end
    local loader = runs.line_loader(2, 2)
    local trainer = runs.line({ algorithms = ema, callbacks = watcher, eval_dataloader = loader })
    trainer:fit()
    assert.is_near(0.1, trainer:predict(loader)[1][1]:item(), 1e-6) -- the first step's weight
    assert.are.same({ "eval_start", "eval_end", "predict_start", "predict_end" }, seen)
  end)

  it("changes no bit of training by evaluating, saving, or failing in an evaluation", function()
    local folder <close> = command.temporary_folder()
    local plain = small_run.fit()
    local busy = with_ema({ eval_interval = "1ba", save_interval = "1ba" })
    assert.are.same(plain, small_run.fit(folder.path, busy))

    local failing = {}
    function failing.eval_batch_end()
      error("planned")
    end
    local options = with_ema({ callbacks = failing, eval_interval = "2ep" })
    local trainer = small_run.trainer(nil, options)
    assert.matches(
      "planned",
      runs.error_of(function()
        trainer:fit()
      end)
    )
    assert.are.same(plain, small_run.weights(trainer))
  end)

  it("row 4: resumes with both sets of weights from a save just after an evaluation", function()
    local folder <close> = command.temporary_folder()
    small_run.crash_after(5, folder.path, (with_ema()))
    local whole = small_run.trainer(nil, (with_ema()))
    whole:fit()
    local resumed = small_run.trainer(folder.path, (with_ema({ autoresume = true })))
    assert.are.equal(4, resumed.state.timestamp.batch)
    resumed:fit()
    assert.are.same(both_sets(whole), both_sets(resumed))
  end)

  it("resumes with both sets from a state that was taken inside an evaluation", function()
    local taker, saved = {}, nil
    function taker.eval_batch_end(_, state)
      saved = saved or runs.frozen(state:state_dict())
    end
    local whole = small_run.trainer(nil, (with_ema({ callbacks = taker })))
    whole:fit()
    local resumed = small_run.trainer(nil, (with_ema()))
    resumed.state:load_state_dict(saved)
    resumed:fit()
    assert.are.same(both_sets(whole), both_sets(resumed))
  end)

  it("resumes with both sets after SIGTERM in an evaluation", function()
    local folder <close> = command.temporary_folder()
    local recipe = small_run.recipe(
      folder,
      [[
      small_run.fit("saves", {
        algorithms = etude.algorithms.EMA({ half_life = "2ba" }),
        eval_dataloader = small_run.loader(),
        callbacks = { eval_batch_start = function(self)
          self._sent = self._sent or signal_self("TERM") or true
        end },
      })
    ]]
    )
    assert.are.equal(143, (command.run({ "run", recipe }, { cwd = folder.path })))
    local whole = small_run.trainer(nil, (with_ema()))
    whole:fit()
    local resumed = small_run.trainer(folder.path .. "/saves", (with_ema({ autoresume = true })))
    assert.are.equal(4, resumed.state.timestamp.batch)
    resumed:fit()
    assert.are.same(both_sets(whole), both_sets(resumed))
  end)

  it("gives the evaluated weights to loads and saves of weights alone", function()
    for _, weights_only in ipairs({ false, true }) do
      local folder <close> = command.temporary_folder()
      local options =
        with_ema({ save_best_metric = "cross_entropy", save_weights_only = weights_only })
      local trainer <close> = small_run.trainer(folder.path, options)
      trainer:fit()
      local best = { load_path = folder.path .. "/best", load_weights_only = true }
      assert.are.equal(loss_of(trainer), loss_of(small_run.trainer(nil, best)))
      if not weights_only then
        best.load_training_weights = true
        assert.are.same(small_run.weights(trainer), small_run.weights(small_run.trainer(nil, best)))
      end
    end
  end)

  it("gives a tied weight its average under every name", function()
    local function tied()
      etude.seed(0)
      local layers = nn.Sequential({ nn.Linear(6, 6), nn.Linear(6, 6) })
      layers[2].weight = layers[1].weight
      return etude.Classifier(layers)
    end
    local trainer = small_run.trainer(nil, (with_ema({ model = tied() })))
    trainer:fit()
    local loaded = small_run.trainer(nil, { model = tied() })
    loaded.state:load_state_dict(trainer.state:state_dict(), { weights_only = true })
    assert.are.equal(loss_of(trainer), loss_of(loaded))
  end)

  it("lends the average to ExportForInference and Generate, and takes it back", function()
    local folder <close> = command.temporary_folder()
    local batch = { input = etude.ones({ 2, 6 }) }
    local model, generated_with = small_run.model(), nil
    function model.generate()
      generated_with = model.module[1].weight:totable()
      return ""
    end
    local callbacks = {
      etude.callbacks.Generate({
        prompts = { "a" },
        interval = "1ep",
        tokenizer = etude.Tokenizer.bytes(),
      }),
    }
    local options, ema = with_ema({ model = model, callbacks = callbacks })
    small_run.fit(nil, options)
    assert.are.same(ema.evaluated_weights["module.0.weight"]:totable(), generated_with)

    local path = folder.path .. "/model"
    local export = etude.callbacks.ExportForInference({ save_path = path, sample_input = batch })
    local trainer = small_run.trainer(nil, (with_ema({ callbacks = export })))
    trainer:fit()
    assert.are.same(small_run.fit(), small_run.weights(trainer))
    local loader = etude.data.Loader(etude.data.tensors(batch), { batch_size = 2 })
    local gap = etude.load_model(path)(batch) - trainer:predict(loader)[1]
    assert.is_near(0, gap:abs():max():item(), 1e-6)
  end)

  it("carries nothing over to another Trainer's model", function()
    local options, ema = with_ema()
    local first = small_run.trainer(nil, options)
    first:fit()
    local expected = both_sets(first)
    ema:get_ema_model(first.state.model)
    local second = small_run.trainer(nil, options)
    second:fit()
    assert.are.same(expected, both_sets(second))
  end)

  it("warns if it is asked for an average that it lacks, as in an ablation", function()
    local warnings, model = small_run.warnings_of(function()
      return EMA():get_ema_model(runs.Line(3))
    end)
    assert.matches("no average yet", warnings)
    assert.are.equal(3, model.w:item())
  end)

  it("lends the average to save_model, and then trains on from the training weights", function()
    local folder <close> = command.temporary_folder()
    local options, ema = with_ema({ max_duration = "1ep" })
    local trainer = small_run.trainer(nil, options)
    trainer:fit()
    local batch = { input = etude.ones({ 2, 6 }) }
    local predicted =
      trainer:predict(etude.data.Loader(etude.data.tensors(batch), { batch_size = 2 }))
    etude.save_model(
      folder.path .. "/model",
      ema:get_ema_model(trainer.state.model),
      { example = batch }
    )
    local served = etude.load_model(folder.path .. "/model")(batch)
    assert.is_near(0, (served - predicted[1]):abs():max():item(), 1e-6)

    ema:get_ema_model(small_run.model())
    trainer:fit({ duration = "1ep" })
    assert.are.same(small_run.fit(), small_run.weights(trainer))
  end)
end)

describe("compute_ema", function()
  local compute_ema = etude.functional.compute_ema

  it("blends weights and statistics, copies counters, and keeps masks", function()
    local model, average = nn.BatchNorm1d(1), nn.BatchNorm1d(1)
    model.mask = nn.Buffer(etude.tensor({ 0, -math.huge }))
    average.mask = nn.Buffer(model.mask)
    etude.no_grad(model.weight.fill_, model.weight, 5)
    model.running_mean:fill_(8)
    model.num_batches_tracked:fill_(7)
    compute_ema(model, average, { smoothing = 0.75 })
    assert.are.equal(2, average.weight:item())
    assert.are.equal(2, average.running_mean:item())
    assert.are.equal(7, average.num_batches_tracked:item())
    assert.are.same({ 0, -math.huge }, average.mask:totable())
    assert.error_matches(function()
      compute_ema(nn.Linear(2, 2), nn.Linear(2, 2, { bias = false }))
    end, "has no 'bias'")
  end)

  it("fills a table, in float32 and without frozen weights", function()
    local model, average = nn.Linear(1, 1):to("bfloat16"), {}
    model.bias:requires_grad(false)
    for _, value in ipairs({ 1, 2 }) do
      etude.no_grad(model.weight.fill_, model.weight, value)
      compute_ema(model, average, { smoothing = 0.999 })
    end
    assert.is_near(1.001, average.weight:item(), 1e-6)
    assert.is_nil(average.bias)
  end)
end)
