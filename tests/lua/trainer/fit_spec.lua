local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")
local suite = require("support.suite")
local tables = require("etude.tables")
local data, nn = etude.data, etude.nn

-- A loader without a length, whose epochs have three batches.
local function unsized()
  return {
    batches = function(_, position)
      local number = position.first_batch
      return function()
        number = number + 1
        return number <= 3 and { input = etude.ones({ 2 }), target = etude.ones({ 2 }) } or nil
      end
    end,
  }
end

local function endless(batch)
  return {
    batches = function()
      return function()
        return batch
      end
    end,
  }
end

describe("fit", function()
  it("gives the same bits in several calls as in one", function()
    local whole, parts = runs.classifier(), runs.classifier({ max_duration = "1ba" })
    whole:fit()
    parts:fit()
    parts:fit({ duration = "2ba" })
    parts:fit({ duration = "1ep" })
    assert.are.equal(6, parts.state.timestamp.batch)
    assert.are.same(runs.weights(whole), runs.weights(parts))
    assert.are.same(whole.state.eval_metrics, parts.state.eval_metrics)
  end)

  it("says when there is no time left, unless the clock is reset", function()
    local trainer = runs.line()
    trainer:fit()
    assert.error_matches(function()
      trainer:fit()
    end, "has reached its max_duration, 1ep")
    trainer:fit({ reset_time = true, train_dataloader = runs.line_loader(3, 1) })
    assert.are.equal(3, trainer.state.timestamp.batch)
  end)

  it("takes a subset as the epoch", function()
    local trainer = runs.classifier({ train_subset_num_batches = 2, eval_subset_num_batches = 1 })
    trainer:fit()
    assert.are.same({ 2, 4 }, { trainer.state.timestamp.epoch, trainer.state.timestamp.batch })
    assert.are.equal(8, trainer.state.eval_timestamp.sample)
  end)

  it("reads a loader without a length, but not for a number of epochs", function()
    local trainer = runs.line({ train_dataloader = unsized(), max_duration = "7ba" })
    trainer:fit()
    assert.are.same(
      { 2, 1 },
      { trainer.state.timestamp.epoch, trainer.state.timestamp.batch_in_epoch }
    )
    assert.error_matches(function()
      runs.line({ train_dataloader = unsized() }):fit()
    end, "has no length")
  end)

  it("row 24: gets the same draws from any number of workers, and new ones each epoch", function()
    local function draws(num_workers)
      local dataset = setmetatable({}, {
        __len = function()
          return 4
        end,
      })
      function dataset.get()
        return { input = etude.randn({ 1 }), target = etude.zeros({ 1 }) }
      end
      local recorder, seen = runs.recorder({ "batch_start" }, function(state)
        return state.batch.input:totable()
      end)
      local loader = data.Loader(dataset, { batch_size = 2, num_workers = num_workers })
      runs.line({ train_dataloader = loader, max_duration = "2ep", callbacks = recorder }):fit()
      return seen
    end
    local expected = draws(0)
    assert.are_not.same(expected[1], expected[3])
    assert.are.same(expected, draws(1))
    assert.are.same(expected, draws(4))
  end)

  it("refuses what would never end", function()
    assert.error_matches(function()
      runs.line({ max_duration = "10tok" }):fit()
    end, "no batch has any")
    assert.error_matches(function()
      local empty = runs.line_loader(1, 2, { drop_last = true })
      runs.line({ max_duration = "1ba", train_dataloader = empty }):fit()
    end, "batch")
  end)

  it("steps several optimizers, each on its own parameters", function()
    local model = runs.Line()
    model.b = nn.Parameter(etude.zeros({ 1 }))
    function model:forward(batch)
      return batch.input * self.w + self.b
    end
    local optimizers = {
      etude.optim.SGD({ lr = 0.01 }):bind({ model.w }),
      etude.optim.SGD({ lr = 0.1 }):bind({ model.b }),
    }
    runs
      .line({ model = model, optimizers = optimizers, max_duration = "1ba", grad_accum = 2 })
      :fit()
    assert.near(0.1, model.w:item(), 1e-6)
    assert.near(0.6, model.b:item(), 1e-6)
  end)

  it("clips by this batch's gradients, even those that no optimizer holds", function()
    for _, options in ipairs({ {}, { grad_accum = 2 }, { precision = "amp_fp16" } }) do
      local model = runs.Line()
      model.b = nn.Parameter(etude.zeros({ 1 }))
      function model:loss()
        return (self.w * 0.375 + self.b * 0.5):sum()
      end
      options.model, options.optimizers = model, etude.optim.SGD({ lr = 1 }):bind({ model.w })
      options.algorithms =
        etude.algorithms.GradientClipping({ clipping_type = "norm", clipping_threshold = 0.125 })
      runs.warnings(function()
        runs.line(options):fit()
      end)
      -- The joint norm is 0.625 in both batches.
      assert.near(-2 * 0.375 * 0.125 / 0.625, model.w:item(), 1e-5)
      assert.are.equal(0, model.b:item())
    end
  end)

  it("ends an epoch at the loader's length, even if it has more", function()
    local loader = setmetatable(unsized(), {
      __len = function()
        return 2
      end,
    })
    local trainer = runs.line({ train_dataloader = loader, max_duration = "2ep" })
    trainer:fit()
    assert.are.equal(4, trainer.state.timestamp.batch)
  end)

  it("counts the samples of a batch that has other tensors too", function()
    local model = runs.Line()
    function model:forward(batch)
      return batch.input_ids * self.w
    end
    local batch = { class_weights = etude.ones({ 7 }), input_ids = etude.ones({ 2 }) }
    batch.target = batch.input_ids
    local trainer =
      runs.line({ model = model, train_dataloader = endless(batch), max_duration = "1ba" })
    trainer:fit()
    assert.are.equal(2, trainer.state.timestamp.sample)
  end)

  for message, options in pairs({
    ["must name its tensors"] = { train_dataloader = endless({ etude.ones({ 2 }) }) },
    ["must return an iterator"] = { train_dataloader = { batches = tostring } },
    ["wrap a plain module in etude.Classifier"] = { model = nn.Linear(1, 1) },
    ["so set iteration_length"] = { eval_dataloader = unsized(), eval_interval = "1iter" },
  }) do
    it("says before the first step: " .. message, function()
      options.max_duration = "1ba"
      assert.error_matches(function()
        runs.line(options):fit()
      end, message)
    end)
  end

  it("suggests the option that was meant", function()
    local message = runs.error_of(function()
      return etude.Trainer({ max_duraton = "1ep" })
    end)
    assert.matches(
      "fit_spec.lua:%d+: Trainer has no option 'max_duraton'; did you mean 'max_duration'",
      message
    )
  end)

  suite.it_if(not suite.sanitized, "the sanitizer holds freed memory")(
    "keeps its memory flat over many steps",
    function()
      local first, further = table.unpack(suite.long and { 10000, 90000 } or { 3000, 12000 })
      local status, output, problems = command.run_source(
        [[
      local etude = require("etude")
      local function resident_kilobytes()
        local status <close> = assert(io.open("/proc/self/status"))
        return tonumber(status:read("a"):match("VmHWM:%s*(%d+)"))
      end
      local input, target = etude.randn({ 64, 4 }), etude.randint(0, 2, { 64 })
      local samples = etude.data.tensors({ input = input, target = target })
      local trainer = etude.Trainer({
        model = etude.Classifier(etude.nn.Linear(4, 2)),
        train_dataloader = etude.data.Loader(samples, { batch_size = 8, shuffle = true }),
        algorithms = etude.algorithms.LabelSmoothing(),
        progress_bar = false,
      })
      trainer:fit({ duration = arg[1] .. "ba" })
      local early = resident_kilobytes()
      trainer:fit({ duration = arg[2] .. "ba" })
      print(resident_kilobytes() - early, etude.stats().plans_built)
    ]],
        { arguments = { first, further }, timeout = 600 }
      )
      assert.are.equal(0, status, problems)
      local growth, plans = output:match("(%d+)%s+(%d+)")
      local bytes_a_step = growth * 1024 / further
      assert.is_true(
        bytes_a_step < 48,
        ("%s KB more after %d further steps"):format(growth, further)
      )
      assert.is_true(tonumber(plans) <= 10)
    end
  )
end)

describe("a faulty step", function()
  local function with_fault(spoil)
    local armed, before = true, nil
    local layers = nn.Sequential({ nn.Linear(5, 4), nn.BatchNorm1d(4), nn.Linear(4, 3) })
    local trainer
    trainer = runs.classifier({
      model = etude.Classifier(layers),
      grad_accum = 2,
      callbacks = {
        {
          batch_start = function(_, state)
            if armed and state.timestamp.batch == 4 then
              before = runs.weights(trainer)
              spoil(state.batch)
            end
          end,
          after_forward = function(_, state)
            state.outputs:totable() -- a read must not let the statistics through
          end,
        },
      },
    })
    local _, message = pcall(trainer.fit, trainer)
    assert.are.same(before, runs.weights(trainer))
    assert.are.equal(4, trainer.state.timestamp.batch)
    assert.are.equal(4, trainer.state.optimizers[1]:state(layers[1].weight).step:item())
    armed = false
    trainer:fit()
    assert.are.equal(6, trainer.state.timestamp.batch)
    return message
  end

  it("row 21: with a NaN is reported, and reaches no weight or statistic", function()
    local message = with_fault(function(batch)
      batch.input[-1] = 0 / 0
    end)
    assert.matches(
      "fit_spec.lua:%d+: the gradient of 'module.0.weight' is not finite.*batch 5",
      message
    )
  end)

  it("row 21: reaches no checkpoint", function()
    local folder <close> = command.temporary_folder()
    local spoiler = {}
    function spoiler.after_loss(_, state)
      state.loss = state.loss * (state.timestamp.batch == 4 and 0 / 0 or 1)
    end
    local options =
      { run_name = "r", save_folder = folder.path, save_interval = "1ba", autoresume = true }
    local failed = runs.classifier(tables.merge(options, { callbacks = spoiler }))
    assert.matches("not finite.*batch 5", select(2, pcall(failed.fit, failed)))
    failed:close()

    local resumed <close> = runs.classifier(options)
    local sound = runs.classifier({ max_duration = "4ba" })
    sound:fit()
    assert.are.equal(4, resumed.state.timestamp.batch)
    assert.are.same(runs.weights(sound), runs.weights(resumed))
  end)

  it("with a label out of range is reported likewise", function()
    local message = with_fault(function(batch)
      batch.target[-1] = 3
    end)
    assert.matches("fit_spec.lua:%d+: label 3 is out of range: there are 3 classes", message)
  end)
end)

describe("evaluation", function()
  local Echo = etude.model("Echo")
  Echo.metrics = { etude.metrics.Accuracy(), etude.metrics.CrossEntropy() }
  function Echo:init()
    self.unused = nn.Linear(1, 1)
  end
  function Echo.forward(_, batch)
    return batch.input
  end

  local function seven_of_eleven()
    local labels = etude.zeros({ 11 }, "int64")
    local scores = etude.arange(11):ge(7):long():one_hot(2, "float32")
    return data.tensors({ input = scores, target = labels })
  end

  it("does not depend on batches or microbatches", function()
    local cross_entropy = (7 * math.log(1 + math.exp(-1)) + 4 * math.log(1 + math.exp(1))) / 11
    for _, sizes in ipairs({ { 11 }, { 4 }, { 4, 3 }, { 5, "auto" } }) do
      local loader = data.Loader(seven_of_eleven(), { batch_size = sizes[1] })
      local evaluator = etude.Evaluator({
        label = "held",
        dataloader = loader,
        device_eval_microbatch_size = sizes[2],
      })
      local values = etude.Trainer({ model = Echo(), eval_dataloader = evaluator }):eval().held
      assert.are.equal(7 / 11, values.accuracy)
      assert.near(cross_entropy, values.cross_entropy, 1e-6)
    end
  end)

  it("gives each evaluator its own interval, subset and metrics", function()
    local recorder, seen = runs.recorder({ "eval_end" }, function(state)
      return state.dataloader_label .. state.timestamp.batch
    end)
    local loader = data.Loader(
      data.tensors({ input = etude.ones({ 4, 5 }), target = etude.zeros({ 4 }, "int64") }),
      { batch_size = 2 }
    )
    local trainer = runs.classifier({
      callbacks = recorder,
      eval_dataloader = {
        etude.Evaluator({
          label = "a",
          dataloader = loader,
          eval_interval = "2ba",
          metric_names = { "CrossEntropy" },
        }),
        etude.Evaluator({ label = "b", dataloader = loader, subset_num_batches = 1 }),
      },
    })
    trainer:fit()
    assert.are.same({ "a2", "b3", "a4", "a6", "b6" }, seen)
    assert.is_nil(trainer.state.eval_metrics.a.accuracy)
    assert.is_number(trainer.state.eval_metrics.a.cross_entropy)
    assert.is_number(trainer.state.eval_metrics.b.accuracy)
  end)

  it("changes no bit of the training, even when a callback calls it", function()
    local without = runs.classifier({ eval_interval = 0 })
    without:fit()
    local trainer
    trainer = runs.classifier({
      eval_interval = "1ba",
      callbacks = { {
        batch_end = function()
          trainer:eval()
        end,
      } },
    })
    trainer:fit()
    assert.are.same(runs.weights(without), runs.weights(trainer))
  end)

  it("refuses a loader that has run dry", function()
    assert.error_matches(function()
      runs.line({ eval_dataloader = endless(nil) }):eval()
    end, "the 'eval' loader has no batches")
  end)

  it("row 23: leaves a frozen batch norm frozen", function()
    local norm = nn.BatchNorm1d(5)
    local model = etude.Classifier(nn.Sequential({ norm, nn.Linear(5, 3) }))
    norm:requires_grad(false):eval()
    local recorder, events = runs.recorder({ "epoch_end", "eval_end" })
    runs.classifier({ model = model, callbacks = recorder }):fit()
    assert.are.same({ "epoch_end", "eval_end", "epoch_end", "eval_end" }, events)
    assert.are.same({ 0, 0, 0, 0, 0 }, norm.running_mean:totable())
    assert.are.same({ 1, 1, 1, 1, 1 }, norm.running_var:totable())
    assert.are.same({ 1, 1, 1, 1, 1 }, norm.weight:totable())
    assert.is_true(model.training and not norm.training)
  end)

  it("predicts each batch without gradients", function()
    local outputs = runs
      .line({ model = runs.Line(3) })
      :predict(runs.line_loader(5, 2), { subset_num_batches = 2 })
    assert.are.same({ { 3, 6 }, { 9, 12 } }, { outputs[1]:totable(), outputs[2]:totable() })
    assert.is_false(outputs[1]:needs_grad())
    assert.are.equal(2, #outputs)
  end)
end)
