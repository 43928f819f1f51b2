local etude = require("etude")
local proc = require("etude.monitoring.proc")
local logged_run = require("support.logged_run")

local callbacks, fit, nn = etude.callbacks, logged_run.fit, etude.nn

-- A callback that notes the timestamp at each of an event.
local function timestamps_at(event)
  local seen = {}
  return seen,
    {
      [event] = function(_, state)
        seen[#seen + 1] = state.timestamp
      end,
    }
end

describe("SpeedMonitor", function()
  it("divides the work in its window by the time that it took", function()
    local model = etude.Classifier(nn.Linear(4, 3))
    function model:flops_per_batch(batch)
      return 100 * #batch.input
    end
    local times, recorder = timestamps_at("batch_end")
    local monitor = callbacks.SpeedMonitor({ window_size = 3, gpu_flops_available = 1e9 })
    local logged = fit({ model = model, callbacks = { monitor, recorder } })

    assert.are.equal(7, #logged("throughput/samples_per_sec"))
    for index, rate in ipairs(logged("throughput/samples_per_sec")) do
      local seconds = times[index + 3].total_wct - times[index].total_wct
      assert.are.equal(24 / seconds, rate)
      assert.are.equal(3 / seconds, logged("throughput/device/batches_per_sec")[index])
      assert.are.equal(2400 / seconds / 1e9, logged("throughput/device/mfu")[index])
    end
    assert.are.same({}, logged("throughput/tokens_per_sec"))
    assert.are.equal(2 + 3, #logged("throughput/step")) -- no window that spans two epochs
    assert.are.equal(40 / times[10].epoch_wct, logged("throughput/epoch")[2])
    assert.are.same({ times[5].total_wct, times[10].total_wct }, logged("wall_clock_train"))
    assert.are.equal(times[10].total_wct / 3600, logged("time/train")[10])
  end)

  it("counts evaluation apart, and goes on counting in a resumed run", function()
    local function options(max_duration)
      local monitor = callbacks.SpeedMonitor({ window_size = 3, time_unit = "seconds" })
      return {
        callbacks = { monitor },
        eval_dataloader = logged_run.loader(),
        max_duration = max_duration,
      }
    end
    local before, first = fit(options("1ep"))
    assert.are.equal(0, before("time/val")[5])

    local second, memory = logged_run.trainer(options("6ba"))
    second.state:load_state_dict(first.state:state_dict())
    second:fit()
    local values = memory.most_recent_values
    assert.are.equal(first.state.eval_timestamp.total_wct, values["time/val"])
    assert.are.equal(values["time/train"] + values["time/val"], values["time/total"])
    assert.is_true(values["throughput/batches_per_sec"] > 0)
  end)
end)

describe("LRMonitor", function()
  it("names each group of each optimizer", function()
    local layer = nn.Linear(4, 3)
    local logged = fit({
      model = etude.Classifier(layer),
      optimizers = {
        etude.optim.SGD({ lr = 0.5, groups = { { match = "bias", lr = 0.25 } } }),
        etude.optim.SGD({ lr = 0.125 }):bind({ layer.bias }),
      },
      callbacks = { callbacks.LRMonitor() },
      max_duration = "1ba",
    })
    assert.are.same({ 0.5 }, logged("lr-SGD/group0"))
    assert.are.same({ 0.25 }, logged("lr-SGD/group1"))
    assert.are.same({ 0.125 }, logged("lr-SGD-2/group0"))
  end)
end)

-- The loss is 3 a + 4 b, times the batch's mean input.
local function plane_run(options, input)
  local Plane = etude.model("Plane")
  function Plane:init()
    self.a, self.b = etude.ones({ 1 }):requires_grad(), etude.ones({ 1 }):requires_grad()
  end
  function Plane:forward(batch)
    return (3 * self.a + 4 * self.b) * batch.input
  end
  function Plane:loss(outputs)
    return outputs:mean()
  end
  options.model = Plane()
  options.train_dataloader = logged_run.loader({ input = input or etude.ones({ 40 }) })
  return options
end

describe("OptimizerMonitor", function()
  it("logs the lengths of gradients, parameters, updates and moments", function()
    local logged = fit(plane_run({
      optimizers = etude.optim.SGD({ lr = 0.5, momentum = 0.5 }),
      callbacks = { callbacks.OptimizerMonitor({ batch_log_interval = 2 }) },
      max_duration = "3ba",
    }))
    assert.are.same({ 5 }, logged("l2_norm/grad/global"))
    assert.are.same({ 4 }, logged("l2_norm/grad/b"))
    assert.are.same({ 6 }, logged("l2_norm/moment/b"))
    assert.are.same({ 3 }, logged("l2_norm/update/b"))
    assert.are.same({ 4 }, logged("l2_norm/param/b")) -- 1 - 2 - 3
  end)
end)

describe("NaNMonitor", function()
  for kind, addend in pairs({ NaN = 0 / 0, infinite = -math.huge }) do
    it(("stops at a loss that is %s, before the weights change"):format(kind), function()
      local options = plane_run({ callbacks = { callbacks.NaNMonitor() }, grad_accum = 2 })
      local microbatches = 0
      function options.model:loss(outputs)
        microbatches = microbatches + 1
        return outputs:mean() + (microbatches == 3 and addend or 0) -- the gradient stays finite
      end
      assert.error_matches(function()
        fit(options)
      end, ("the loss is %s in batch 2"):format(kind))
      assert.are.equal(1 - 0.5 * 3, options.model.a:item())
    end)
  end
end)

describe("ActivationMonitor", function()
  local function activations(monitor, options)
    local rows = etude.tensor({ { -3.0, 4, 0, -1 }, { -1, -1, -1, -1 } })
    local input = rows:unsqueeze(2):expand({ 2, 4, 4 }):reshape({ 8, 4 })
    options.model = etude.Classifier(nn.Sequential({ nn.ReLU(), nn.Linear(4, 3) }))
    options.train_dataloader =
      logged_run.loader({ input = input, target = etude.zeros({ 8 }, "int64") })
    options.callbacks = { monitor }
    local logged = fit(options)
    local relu, linear
    for name, module in options.model:named_modules() do
      relu = module.class_name == "ReLU" and name or relu
      linear = module.class_name == "Linear" and name or linear
    end
    return logged, relu, linear
  end

  it("averages over the rows of all microbatches", function()
    local logged, relu =
      activations(callbacks.ActivationMonitor(), { device_train_microbatch_size = 3 })
    assert.are.same({ -0.5 }, logged("activations/average/" .. relu .. "_input.0"))
    assert.are.same({ 1.5 }, logged("activations/max/" .. relu .. "_input.0"))
    assert.are.same({ 2 }, logged("activations/l2_norm/" .. relu .. "_output.0"))
    assert.near(21 / 9, logged("activations/kurtosis/" .. relu .. "_output.0")[1], 1e-6)
  end)

  it("looks at the first batch and the one after each interval, but for ignored modules", function()
    for _, interval in ipairs({ "3ba", "3ep" }) do
      local monitor =
        callbacks.ActivationMonitor({ interval = interval, ignore_module_types = { "ReLU" } })
      local logged, relu, linear = activations(monitor, { max_duration = "7ba" })
      assert.are.equal(3, #logged("activations/max/" .. linear .. "_output.0"))
      assert.are.equal(0, #logged("activations/max/" .. relu .. "_output.0"))
    end
  end)
end)

describe("MemoryMonitor", function()
  it("sees a tensor come and go", function()
    collectgarbage()
    local hog = {}
    function hog:batch_start(state)
      local _ <close> = self._tensor
      self._tensor = state.timestamp.batch == 2 and etude.ones({ 5000000 }) or nil
    end
    local logged = fit({ callbacks = { hog, callbacks.MemoryMonitor() }, max_duration = "5ba" })
    local current = logged("memory/current_allocated_mem")
    assert.are.equal(5, #current)
    assert.near(0.02, current[3] - current[2], 0.003)
    assert.near(current[2], current[5], 0.003)
    assert.are.equal(current[3], logged("memory/peak_allocated_mem")[5])
    assert.is_true(logged("memory/peak_resident_mem")[5] > 0.02)
  end)

  it("logs chosen figures under chosen names", function()
    local monitor =
      callbacks.MemoryMonitor({ memory_keys = { peak_reserved_mem = "peak" }, interval = "1ep" })
    local logged = fit({ callbacks = { monitor } })
    assert.are.equal(2, #logged("memory/peak"))
    assert.are.equal(0, #logged("memory/current_reserved_mem"))
    assert.error_matches(function()
      callbacks.MemoryMonitor({ memory_keys = { peak_reserved = "peak" } })
    end, "did you mean 'peak_reserved_mem'")
  end)
end)

describe("RuntimeEstimator", function()
  it("extends the pace of training and of evaluation to the end", function()
    local times, recorder = timestamps_at("batch_end")
    function recorder:eval_end(state)
      self.first_eval = self.first_eval or state.eval_timestamp.total_wct
    end
    local logged = fit({
      callbacks = { callbacks.RuntimeEstimator({ time_unit = "seconds" }), recorder },
      eval_dataloader = logged_run.loader(),
    })
    local estimates = logged("time/remaining_estimate")
    assert.are.equal(9, #estimates)
    assert.near((times[3].total_wct - times[1].total_wct) / 2 * 7, estimates[2], 1e-9)
    assert.near(
      (times[7].total_wct - times[1].total_wct) / 6 * 3 + recorder.first_eval,
      estimates[6],
      1e-9
    )
  end)
end)

describe("SystemMetricsMonitor", function()
  it("reads the formats of /proc", function()
    assert.are.equal(2048, proc.size("SwapCached:  1 kB\nCached:     2 kB\n", "Cached"))
    assert.are.equal(1024, proc.size("MemTotal:\t1 kB\n", "MemTotal"))
    assert.is_nil(proc.size("", "MemTotal"))
    assert.are.same(
      { busy = 27, total = 627 },
      proc.processor_ticks("cpu  1 2 3 100 500 6 7 8 9 9\ncpu0 1 1\n")
    )
    local totals = proc.network_totals(
      "Inter-| Receive\n  lo: 10 1 0 0 0 0 0 0 20 2 0 0 0 0 0 0\n"
        .. "eth0:300 3 0 0 0 0 0 0 400 4 0 5 0 0 0 0\n"
    )
    assert.are.same(
      { 310, 420, 6, 5 },
      { totals.bytes_recv, totals.bytes_sent, totals.packets_sent, totals.dropout }
    )
  end)

  it("logs this machine's figures", function()
    local spinner = {}
    function spinner:batch_start()
      local start = os.clock()
      repeat
      until os.clock() > start + 0.03
    end
    local monitor = callbacks.SystemMetricsMonitor({ interval = "2ba" })
    local logged = fit({ callbacks = { spinner, monitor }, max_duration = "4ba" })
    assert.are.equal(3, #logged("cpu_memory_total"))
    assert.is_true(logged("cpu_memory_used")[1] < logged("cpu_memory_total")[1])
    if proc.processor_ticks(proc.read("stat")).total == 0 then
      pending("this kernel does not count processor time")
    end
    assert.is_true(logged("cpu_percentage")[1] > 0 and logged("cpu_percentage")[1] <= 100)
  end)
end)
