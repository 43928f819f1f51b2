local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")

-- An algorithm whose state changes the run, and that has no code for saving it.
local function drift()
  return {
    name = "Drift",
    offsets = {},
    before_forward = function(self, state)
      self.total = (self.total or etude.zeros({ 5 })) + etude.randn({ 5 }) * 0.1
      self.offsets[#self.offsets + 1] = { at = etude.Time.from_batch(state.timestamp.batch) }
      state.batch.input = state.batch.input + self.total * #self.offsets
    end,
  }
end

local function recipe(extra)
  local recorder, seen = runs.recorder()
  local trainer = runs.classifier(function()
    local options = {
      grad_accum = 2,
      eval_interval = "2ba",
      iteration_length = "1ep",
      algorithms = { drift(), drift() },
      schedulers = function(state)
        return 1 - state:elapsed_duration()
      end,
      callbacks = { recorder },
    }
    for name, value in pairs(extra or {}) do
      if name == "callback" then
        table.insert(options.callbacks, value)
      else
        options[name] = value
      end
    end
    return options
  end)
  return trainer, seen
end

describe("a run restored from its state", function()
  for _, precision in ipairs({ "fp32", "amp_bf16", "amp_fp16" }) do
    it(
      "goes on with the same events and bits from any checkpoint event, in " .. precision,
      function()
        runs.warnings(function()
          local taken = {}
          local unbroken, events
          local function take(_, state)
            taken[#taken + 1] = { saved = runs.frozen(state:state_dict()), position = #events }
          end
          local saver =
            { batch_checkpoint = take, epoch_checkpoint = take, iteration_checkpoint = take }
          unbroken, events = recipe({ precision = precision, callback = saver })
          unbroken:fit()
          assert.are.equal(10, #taken)

          for _, point in ipairs(table.move(taken, 1, 7, 1, {})) do
            local resumed, seen = recipe({ precision = precision })
            resumed.state:load_state_dict(point.saved)
            resumed:fit()
            assert.are.same(runs.weights(unbroken), runs.weights(resumed))
            assert.are.same(unbroken.state.train_metrics, resumed.state.train_metrics)
            assert.are.same(unbroken.state.eval_metrics, resumed.state.eval_metrics)
            assert.are.same({ table.unpack(events, point.position + 1) }, { table.unpack(seen, 5) })
          end
        end)
      end
    )
  end

  it("first runs the evaluations that it was about to", function()
    local saved, position, trainer, events
    trainer, events = recipe({
      callback = {
        eval_before_all = function(_, state)
          saved, position = saved or runs.frozen(state:state_dict()), position or #events
        end,
      },
    })
    trainer:fit()
    local resumed, seen = recipe()
    resumed.state:load_state_dict(saved)
    resumed:fit()
    assert.are.same({ table.unpack(events, position) }, { table.unpack(seen, 5) })
  end)

  it("keeps a listener's functions and options, and replaces its data", function()
    local function listener()
      return {
        name = "L",
        fit_start = function() end,
        options = { rate = 1 },
        nested = { act = print },
        gone = 1,
      }
    end
    local first, second = listener(), listener()
    first.gone, first.nested.count, first.options.rate, first._private = nil, 3, 2, true
    first.teacher, second.teacher = runs.Line(5), runs.Line(0)
    runs
      .line({ callbacks = { second } }).state
      :load_state_dict(runs.line({ callbacks = { first } }).state:state_dict())
    assert.are.same({ act = print, count = 3 }, second.nested)
    assert.are.same({ 1, 5 }, { second.options.rate, second.teacher.w:item() })
    assert.is_nil(second.gone or second._private)
  end)

  it("warns of a listener's module that is made too late to be loaded", function()
    local function trainer()
      local listener = {}
      function listener:fit_start()
        self.average = self.average or runs.Line()
      end
      return runs.line({ callbacks = listener })
    end
    local first = trainer()
    first:fit()
    local warnings = runs.warnings(function()
      trainer().state:load_state_dict(first.state:state_dict())
    end)
    assert.matches("'average' was saved, but there is no module", warnings[1])
  end)

  it("applies a new learning rate, and says so", function()
    local first = runs.line({ max_duration = "1ba" })
    first:fit()
    local resumed = runs.line({ optimizers = etude.optim.SGD({ lr = 0.005 }) })
    resumed.state:load_state_dict(first.state:state_dict())
    local warnings = runs.warnings(function()
      resumed:fit()
    end)
    assert.matches("lr.*0.005", warnings[1])
    -- From w = 0.1, the second batch's gradient is 2 * (0.1 - 2) * mean(9, 16) = -47.5.
    assert.near(0.1 + 0.005 * 47.5, resumed.state.model.w:item(), 1e-6)
  end)

  it("warns of another batch size in mid-epoch, and of a missing algorithm", function()
    local first =
      runs.line({ max_duration = "1ba", algorithms = { { name = "A", init = function() end } } })
    first:fit()
    local resumed = runs.line({ train_dataloader = runs.line_loader(4, 1) })
    resumed.state:load_state_dict(first.state:state_dict())
    local warnings = runs.warnings(function()
      resumed:fit()
    end)
    assert.matches("had A, but this one goes on without it", warnings[1])
    assert.matches("had 2 batches of 2, and this one has 4 batches of 1", warnings[2])
  end)

  it("refuses clocks that are no counts", function()
    local trainer = runs.line()
    assert.error_matches(function()
      trainer.state:load_state_dict({ timestamp = { batch = 1.5 } })
    end, "the saved batch is not a count")
  end)
end)

describe("a recipe that is rerun", function()
  local function rerun_until_done(fits, stop_at)
    local folder <close> = command.temporary_folder()
    local trainer
    for _ = 1, 20 do
      local fresh = true
      local callback = {
        batch_start = function(_, state)
          if not fresh and state.timestamp.batch % 2 == 0 then
            error("killed")
          end
          fresh = false
        end,
        batch_end = function(_, state)
          return state.timestamp.batch == stop_at and state:stop_training()
        end,
      }
      trainer = recipe({
        callback = callback,
        run_name = "r",
        save_folder = folder.path,
        save_interval = "1ba",
        autoresume = true,
      })
      local done, problem = pcall(fits, trainer)
      trainer:close()
      assert(done or problem:find("killed"), problem)
      if done and fresh then
        return trainer
      end
    end
    error("the recipe never finished")
  end

  it("skips the fits that it has done, and keeps the end of the one that it was in", function()
    local function fits(trainer)
      trainer:fit()
      trainer:fit({ duration = "3ba", grad_accum = 1 })
      trainer:fit({ duration = "1ep", reset_time = true })
    end
    local unbroken = recipe()
    fits(unbroken)
    assert.are.same(runs.weights(unbroken), runs.weights(rerun_until_done(fits)))
  end)

  it("stays stopped if it was stopped early", function()
    assert.are.equal(4, rerun_until_done(etude.Trainer.fit, 4).state.timestamp.batch)
  end)
end)

describe("a listener's long list of shared tables", function()
  require("support.suite").it_long(
    "is saved, though it has more visits than a tangle may",
    function()
      local listener, classes = { batch_end = function() end, labels = {} }, { { 1 }, { 2 } }
      for index = 1, 1200000 do
        listener.labels[index] = classes[index % 2 + 1]
      end
      local trainer <close> = etude.Trainer({ model = etude.models.mnist(), callbacks = listener })
      local _, saved = next(trainer.state:state_dict().callbacks)
      assert.are.same({ 1200000, { 2 } }, { #saved.labels, saved.labels[1] })
    end
  )
end)
