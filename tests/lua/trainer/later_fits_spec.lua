-- What one fit, or one Trainer, leaves behind for the next.
local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")
local data, nn = etude.data, etude.nn

describe("a later fit", function()
  it("goes back to the initial rate when the schedulers are taken away, resumed or not", function()
    local function new_trainer()
      return runs.line({ schedulers = etude.schedulers.Linear() })
    end
    local first, resumed = new_trainer(), new_trainer()
    first:fit()
    assert.are.equal(0.005, first.state.optimizers[1].param_groups[1].lr)
    resumed.state:load_state_dict(runs.frozen(first.state:state_dict()))
    for _, trainer in ipairs({ first, resumed }) do
      trainer:fit({ duration = "1ba", schedulers = {} })
      assert.are.equal(0.01, trainer.state.optimizers[1].param_groups[1].lr)
    end
  end)

  it("runs the whole duration again after an early stop, if the clock is reset", function()
    local stopper = { armed = true }
    function stopper:batch_end(state)
      if self.armed then
        self.armed = false
        state:stop_training()
      end
    end
    local trainer = runs.line({ max_duration = "3ep", callbacks = stopper })
    trainer:fit()
    trainer:fit({ reset_time = true })
    assert.are.equal(6, trainer.state.timestamp.batch)
    trainer.state.max_duration = "3ba"
    trainer:fit({ reset_time = true })
    assert.are.equal(3, trainer.state.timestamp.batch)
  end)

  for _, own in ipairs({ "5ba", false }) do
    it(("keeps its end when it is resumed, with a max_duration of %s"):format(own), function()
      local function run(folder, crash_at)
        local crash, batches = {}, 0
        function crash.batch_start()
          batches = batches + 1
          assert(batches ~= crash_at, "killed")
        end
        local trainer <close> = etude.Trainer({
          model = runs.Line(),
          train_dataloader = runs.line_loader(4, 2),
          optimizers = etude.optim.SGD({ lr = 0.01 }),
          max_duration = own or nil,
          callbacks = crash,
          run_name = "r",
          save_folder = folder.path,
          save_interval = "1ba",
          autoresume = true,
        })
        trainer:fit({ duration = "3ba" })
        trainer:fit({ reset_time = true })
        return { trainer.state.timestamp.batch, runs.weights(trainer) }
      end
      local whole <close> = command.temporary_folder()
      local broken <close> = command.temporary_folder()
      local expected = run(whole)
      assert.are.equal(own and 5 or 3, expected[1])
      assert.error_matches(function()
        run(broken, 5)
      end, "killed")
      assert.are.same(expected, run(broken))
    end)
  end

  it("keeps an optimizer on what it was bound to in between", function()
    local body, head = nn.Linear(5, 4), nn.Linear(4, 3)
    local trainer = runs.classifier({ model = etude.Classifier(nn.Sequential({ body, head })) })
    trainer:fit()
    local body_before, head_before = body.weight:totable(), head.weight:totable()
    trainer.state.optimizers[1]:bind(head)
    trainer:fit({ duration = "1ba" })
    assert.are.same(body_before, body.weight:totable())
    assert.are_not.same(head_before, head.weight:totable())
  end)

  it("scales the run by the length of a loader that only it gives", function()
    local trainer = etude.Trainer({
      model = runs.Line(),
      optimizers = etude.optim.SGD(),
      max_duration = "3ep",
      schedulers = etude.schedulers.Linear(),
      scale_schedule_ratio = 0.5,
    })
    trainer:fit({ train_dataloader = runs.line_loader(4, 2) })
    assert.are.equal(3, trainer.state.timestamp.batch)
  end)

  it("is not spoilt by the options of one that was refused", function()
    local trainer = runs.line()
    assert.error_matches(function()
      trainer:fit({ scale_schedule_ratio = 2, train_subset_num_batches = 1 })
    end, "needs a scheduler")
    trainer:fit()
    assert.are.equal(2, trainer.state.timestamp.batch)
  end)

  it("finds nothing of a failed batch in the metrics", function()
    local function metrics_after(spoil)
      local spoiler = {}
      function spoiler.batch_start(_, state)
        if spoil and state.timestamp.batch == 1 then
          spoil, state.batch.input = false, state.batch.input * (0 / 0)
        end
      end
      local trainer = runs.classifier(function()
        local counted = { etude.metrics.CrossEntropy(), etude.metrics.ConfusionMatrix() }
        local model = etude.Classifier(nn.Linear(5, 3), { train_metrics = counted })
        return { model = model, max_duration = "1ep", callbacks = spoiler }
      end)
      if spoil then
        assert.matches("not finite", select(2, pcall(trainer.fit, trainer)))
      end
      trainer:fit()
      return trainer.state.train_metrics
    end
    assert.are.same(metrics_after(false), metrics_after(true))
  end)

  it("fits 'auto' again when more of the model is trained", function()
    local layers = {}
    for index = 1, 8, 2 do
      layers[index], layers[index + 1] = nn.Linear(64, 64), nn.Tanh()
    end
    local body = nn.Sequential(layers):requires_grad(false)
    local samples =
      data.tensors({ input = etude.randn({ 4096, 64 }), target = etude.randint(0, 3, { 4096 }) })
    local trainer = etude.Trainer({
      model = etude.Classifier(nn.Sequential({ body, nn.Linear(64, 3) })),
      train_dataloader = data.Loader(samples, { batch_size = 4096 }),
      grad_accum = "auto",
    })
    collectgarbage()
    trainer:fit({ duration = "1ba", memory_limit = etude.stats().pool_bytes + 3 * 2 ^ 20 })
    local frozen_size = trainer.state.device_train_microbatch_size
    body:requires_grad(true)
    trainer:fit({ duration = "1ba" })
    assert.is_true(trainer.state.device_train_microbatch_size < frozen_size)
  end)
end)

describe("a second Trainer", function()
  it("refuses the optimizer of the first one's model", function()
    local optimizer = etude.optim.SGD({ lr = 0.01 })
    runs.line({ optimizers = optimizer }):fit()
    assert.error_matches(function()
      runs.line({ optimizers = optimizer }):fit()
    end, "SGD is bound to another model")
  end)

  it("leaves the first one its seed", function()
    local alone = runs.classifier({ seed = 1 })
    alone:fit()
    local first = runs.classifier({ seed = 1 })
    runs.classifier({ seed = 2 })
    first:fit()
    assert.are.same(runs.weights(alone), runs.weights(first))
  end)
end)
