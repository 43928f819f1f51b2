local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")
local suite = require("support.suite")
local data, nn = etude.data, etude.nn

local it_unsanitized = suite.it_if(not suite.sanitized, "too slow under a sanitizer")

local function trained(options)
  local trainer = runs.classifier(options)
  trainer:fit()
  return trainer
end

-- Two sequences of 100 positions, of which only those given bear loss.
local function gradient_for(counted, options)
  etude.seed(1)
  local input = etude.randn({ #counted, 4, 100, 1 })
  local target = etude.randint(0, 3, { #counted, 100, 1 })
  target = target:masked_fill(
    etude.arange(100):reshape(100, 1):ge(etude.tensor(counted):reshape(-1, 1, 1)),
    -100
  )
  local layer = nn.Conv2d(4, 3, 1)
  options.model = etude.Classifier(layer, { loss_fn = options.loss_fn })
  options.loss_fn, options.max_duration = nil, "1ba"
  options.train_dataloader =
    data.Loader(data.tensors({ input = input, target = target }), { batch_size = #counted })
  local trainer = etude.Trainer(options)
  trainer:fit()
  return { weight = layer.weight.grad:flatten():totable(), loss = { trainer.state.loss:item() } }
end

describe("microbatches", function()
  it("change only the rounding, dropout and the short last batch included", function()
    local whole = trained()
    for _, options in ipairs({
      { device_train_microbatch_size = 3 },
      { grad_accum = 4 },
      { grad_accum = 100 },
    }) do
      local split = trained(options)
      assert.is_true(runs.largest_difference(runs.weights(whole), runs.weights(split)) < 1e-5)
      assert.near(whole.state.loss:item(), split.state.loss:item(), 1e-5)
      assert.are.same(whole.state.train_metrics, split.state.train_metrics)
    end
  end)

  it("cut the rows of nested tables alike, and repeat the rest", function()
    local rows, seen = etude.tensor({ { 1 }, { 2 }, { 3 } }, "float32"), {}
    local extra = { ids = etude.arange(3), deeper = { names = { "a", "b", "c" } }, scale = 7 }
    local function note(_, state)
      local own = state.batch.extra
      table.insert(seen, { own.ids:totable(), own.deeper.names, own.scale })
    end
    etude
      .Trainer({
        model = etude.Regressor(nn.Linear(1, 1)),
        train_dataloader = runs.loader_of({ input = rows, target = rows, extra = extra }),
        max_duration = "1ba",
        device_train_microbatch_size = 2,
        callbacks = { { before_forward = note } },
      })
      :fit()
    assert.are.same({ { { 0, 1 }, { "a", "b" }, 7 }, { { 2 }, { "c" }, 7 } }, seen)
  end)

  it("row 14: are weighted by the targets that bear loss", function()
    local whole = gradient_for({ 3, 97 }, {})
    assert.is_true(
      runs.largest_difference(whole, gradient_for({ 3, 97 }, { grad_accum = 2 })) < 1e-6
    )
  end)

  it("keep that weight through arithmetic on the loss", function()
    local function halved(outputs, target)
      return etude.cross_entropy(outputs, target) * 0.5 + 1
    end
    local whole = gradient_for({ 3, 97 }, { loss_fn = halved })
    assert.is_true(
      runs.largest_difference(whole, gradient_for({ 3, 97 }, { loss_fn = halved, grad_accum = 2 }))
        < 1e-6
    )
  end)

  it("take a count that the loss sets itself", function()
    local function own(outputs, target)
      local count = target:ge(0):sum()
      local loss = etude.cross_entropy(outputs, target, { reduction = "sum" }) / count
      loss.count = count
      return loss
    end
    local whole = gradient_for({ 3, 97 }, {})
    assert.is_true(
      runs.largest_difference(whole, gradient_for({ 3, 97 }, { loss_fn = own, grad_accum = 2 }))
        < 1e-6
    )
  end)

  it("row 16: give the others' gradient when one is wholly masked", function()
    for _, case in ipairs({
      { masked = { 10, 20, 30, 0 }, whole = { 10, 20, 30 } },
      { masked = { 0, 10, 20, 30 }, whole = { 0, 10, 20, 30 } },
    }) do
      local split = gradient_for(case.masked, { grad_accum = 4 })
      assert.is_true(runs.largest_difference(gradient_for(case.whole, {}), split) < 1e-6)
    end
    assert.are.same({ 0 }, gradient_for({ 0, 0 }, { grad_accum = 2 }).loss)
  end)

  it("row 15: give a short last batch its full weight", function()
    local model = runs.Line()
    runs
      .line({
        model = model,
        train_dataloader = runs.line_loader(10, 8),
        device_train_microbatch_size = 2,
        optimizers = etude.optim.SGD({ lr = 0 }),
      })
      :fit()
    assert.are.equal(-4 * (81 + 100) / 2, model.w.grad:item())
  end)

  it("cut lists with the tensors, and repeat the rest", function()
    local recorder, seen = runs.recorder({ "before_forward", "after_train_batch" }, function(state)
      return { state.batch.input:totable(), state.batch.names, state.batch.note }
    end)
    function recorder.batch_start(_, state)
      state.batch.names, state.batch.note = { "a", "b", "c" }, "kept"
    end
    runs
      .line({
        train_dataloader = runs.line_loader(3, 3),
        device_train_microbatch_size = 2,
        callbacks = recorder,
      })
      :fit()
    assert.are.same({
      { { 1, 2 }, { "a", "b" }, "kept" },
      { { 3 }, { "c" }, "kept" },
      { { 1, 2, 3 }, { "a", "b", "c" }, "kept" },
    }, seen)
  end)
end)

describe("the microbatch size 'auto'", function()
  local MEGABYTE = 2 ^ 20

  -- Each row has activations of 1 MB.
  local function run(options)
    etude.seed(2)
    local layers = nn.Sequential({
      nn.Conv2d(1, 64, 1),
      nn.BatchNorm2d(64),
      nn.ReLU(),
      nn.AdaptiveAvgPool2d(1),
      nn.Flatten(),
    })
    local samples = data.tensors({
      input = etude.randn({ 32, 1, 64, 64 }),
      target = etude.randint(0, 64, { 32 }),
    })
    local recorder, forwards = runs.recorder({ "before_forward" })
    options.model, options.callbacks, options.max_duration =
      etude.Classifier(layers), recorder, "2ba"
    options.train_dataloader = data.Loader(samples, { batch_size = 32 })
    local trainer = etude.Trainer(options)
    trainer:fit()
    return trainer, #forwards
  end

  it("fits the limit, and leaves no trace of the fitting", function()
    collectgarbage()
    local limit = etude.stats().pool_bytes + 24 * MEGABYTE
    local fitted, forwards = run({ device_train_microbatch_size = "auto", memory_limit = limit })
    local size = fitted.state.device_train_microbatch_size
    assert.is_true(size >= 4 and size < 16, size)
    assert.is_true(etude.stats().arena_bytes <= 1.125 * 24 * MEGABYTE)
    assert.are.equal(2 * math.ceil(32 / size), forwards)
    assert.are.same(
      runs.weights((run({ device_train_microbatch_size = size }))),
      runs.weights(fitted)
    )
  end)

  it_unsanitized("allows for later microbatches, whose gradients lend no memory", function()
    local source = [[
      local etude = require("etude")
      local nn, layers = etude.nn, {}
      for index = 1, 3 do
        layers[index] = nn.Sequential({ nn.Linear(1024, 1024), nn.Tanh() })
      end
      local rows = etude.randn({ 1, 1024 }):expand({ 2048, 1024 })
      local samples = etude.data.tensors({ input = rows, target = rows })
      etude.Trainer({
        model = etude.Regressor(nn.Sequential(layers)),
        train_dataloader = etude.data.Loader(samples, { batch_size = 2048 }),
        optimizers = etude.optim.AdamW({ lr = 1e-3 }),
        max_duration = "2ba",
        device_train_microbatch_size = "auto",
        memory_limit = arg[1] .. "mb",
      }):fit()
      print((etude.stats().arena_bytes + etude.stats().pool_bytes) / 2 ^ 20)
    ]]
    for limit = 84, 96, 4 do
      local status, output, complaints = command.run_source(source, { arguments = { limit } })
      assert.are.equal(0, status, complaints)
      assert.is_true(tonumber(output) <= limit, output .. " MiB in " .. limit)
    end
  end)

  it("takes the whole batch if that fits", function()
    assert.are.equal(
      32,
      run({ grad_accum = "auto", memory_limit = "1.5gb" }).state.device_train_microbatch_size
    )
  end)

  it("does not try a single row, which a batch norm refuses, while more may fit", function()
    local samples =
      data.tensors({ input = etude.randn({ 4096, 5 }), target = etude.randint(0, 3, { 4096 }) })
    local layers = nn.Sequential({ nn.Linear(5, 256), nn.BatchNorm1d(256), nn.Linear(256, 3) })
    collectgarbage()
    local trainer = runs.classifier({
      model = etude.Classifier(layers),
      train_dataloader = data.Loader(samples, { batch_size = 4096 }),
      grad_accum = "auto",
      memory_limit = etude.stats().pool_bytes + 4 * MEGABYTE,
    })
    trainer:fit()
    assert.is_true(trainer.state.device_train_microbatch_size < 4096)
  end)

  it("says when nothing fits", function()
    assert.error_matches(function()
      run({ grad_accum = "auto", memory_limit = "1mb" })
    end, "even a microbatch of 1 needs %d+ MiB, but memory_limit is 1 MiB")
  end)
end)

describe("mixed precision", function()
  local function in_precision(precision, options)
    local trainer
    local recorder, types = runs.recorder({ "after_forward" }, function(state)
      return state.outputs:dtype()
    end)
    options = options or {}
    options.precision, options.callbacks = precision, { recorder, options.callbacks }
    local warnings = runs.warnings(function()
      trainer = trained(options)
    end)
    return trainer, types[1], warnings
  end

  it("computes products in bfloat16, and keeps float32 weights", function()
    local trainer, dtype, warnings = in_precision("amp_bf16")
    assert.are.equal("bfloat16", dtype)
    assert.are.equal("float32", trainer.state.model:parameters()[1]:dtype())
    assert.near(trained().state.loss:item(), trainer.state.loss:item(), 0.02)
    assert.are.equal(etude.info().native_bfloat16 and 0 or 1, #warnings)
  end)

  it("skips the updates that overflow float16, halves the scale, and says so", function()
    local model, memory = nn.Linear(1, 1, { bias = false }), etude.loggers.InMemory()
    etude.no_grad(model.weight.zero_, model.weight)
    local samples = data.tensors({ input = etude.ones({ 1, 1 }), target = etude.ones({ 1, 1 }) })
    in_precision("amp_fp16", {
      model = etude.Regressor(model),
      train_dataloader = data.Loader(samples, { batch_size = 1 }),
      eval_dataloader = {},
      optimizers = etude.optim.SGD({ lr = 0.25 }),
      max_duration = "3ba",
      loggers = memory,
    })
    -- The gradient is -2. Scaled by 65536 and by 32768 it is past 65504; by 16384 it fits.
    assert.are.same(
      { 32768, 16384, 16384 },
      memory:get_timeseries("trainer/loss_scale")["trainer/loss_scale"]
    )
    assert.are.equal(2, memory.most_recent_values["trainer/skipped_updates"])
    assert.are.equal(0.5, model.weight:item())
  end)

  it("doubles the scale after 2,000 updates without an overflow", function()
    local model, memory = nn.Linear(1, 1, { bias = false }), etude.loggers.InMemory()
    etude.no_grad(model.weight.zero_, model.weight)
    local samples =
      data.tensors({ input = etude.ones({ 2004, 1 }), target = etude.ones({ 2004, 1 }) })
    in_precision("amp_fp16", {
      model = etude.Regressor(model),
      train_dataloader = data.Loader(samples, { batch_size = 1, num_workers = 0 }),
      eval_dataloader = {},
      optimizers = etude.optim.SGD({ lr = 0 }),
      max_duration = "1ep",
      loggers = memory,
    })
    -- The gradient stays -2, so the first two batches overflow, and so does the doubled scale.
    local scales = memory:get_timeseries("trainer/loss_scale")["trainer/loss_scale"]
    assert.are.same({ 16384, 32768, 16384, 16384 }, { table.unpack(scales, 2001) })
    assert.are.equal(3, memory.most_recent_values["trainer/skipped_updates"])
  end)

  it("reports gradients that no scale makes finite", function()
    assert.error_matches(function()
      in_precision("amp_fp16", {
        max_duration = "100ba",
        callbacks = {
          after_loss = function(_, state)
            state.loss = state.loss * (0 / 0)
          end,
        },
      })
    end, "is not finite")
  end)
end)
