local etude = require("etude")
local runs = require("support.runs")

local function matching(name, wanted, phase)
  local Matching = etude.algorithm(name, {}, { phase = phase })
  function Matching:match(event, state)
    return event == wanted and state.timestamp.batch == 1
  end
  function Matching:apply(event, state)
    self.applied_at = event
    state.batch.input = state.batch.input * 0
  end
  return Matching()
end

-- A logger that lists the traces with their steps, and keeps the texts.
local function trace_reader()
  local reader = { traces = {}, texts = {} }
  function reader:log_metrics(metrics, step)
    for key in pairs(metrics) do
      local traced = key:match("^algorithm_traces/(.*)")
      self.traces[#self.traces + 1] = traced and ("%d %s"):format(step, traced)
    end
  end
  function reader:log_text(name, text)
    self.texts[name] = text
  end
  return reader
end

describe("an algorithm with match and apply", function()
  it("is applied where it matches, and changes the run", function()
    local method = matching("Blank", "before_forward")
    local trainer = runs.line({ algorithms = { method } })
    trainer:fit()
    assert.are.equal("before_forward", method.applied_at)
    -- The first step adds 0.01 * mean(2 * 2x * x) for x = 1, 2. The blank second adds nothing.
    assert.is_near(0.1, trainer.state.model.w:item(), 1e-7)
  end)

  it("needs both", function()
    assert.error_matches(function()
      runs.line({ algorithms = { { name = "Half", apply = function() end } } })
    end, "Half needs both match and apply")
  end)

  it("is told that methods named after events take their place", function()
    local method = matching("Both", "before_forward")
    function method.batch_end() end
    local warnings, trainer = runs.warnings(function()
      return runs.line({ algorithms = { method } })
    end)
    trainer:fit()
    assert.matches("Both has methods named after events", warnings[1])
    assert.is_nil(method.applied_at)
  end)
end)

describe("the algorithms' order and trace", function()
  local function methods()
    local first_only = { name = "FirstOnly" }
    function first_only:batch_start(state)
      return state.timestamp.batch == 0
    end
    function first_only:epoch_end() end
    return { first_only, matching("Blank", "batch_start", "select") }
  end
  local ORDER =
    "1. Blank (select): where it matches\n2. FirstOnly (default): batch_start, epoch_end"

  it("is described by phase", function()
    assert.are.equal(ORDER, runs.line({ algorithms = methods() }):describe_algorithms())
    assert.are.equal("no algorithms", runs.line():describe_algorithms())
  end)

  it("logs only what acted, and only on request", function()
    local reader, idle_reader = trace_reader(), trace_reader()
    runs.line({ algorithms = methods(), loggers = { reader }, log_traces = true }):fit()
    assert.are.same(
      { "0 FirstOnly/batch_start", "1 Blank/batch_start", "2 FirstOnly/epoch_end" },
      reader.traces
    )
    assert.are.equal(ORDER, reader.texts["trainer/algorithms"])

    runs.line({ algorithms = methods(), loggers = { idle_reader } }):fit()
    assert.are.same({}, idle_reader.traces)
  end)
end)

describe("etude.functional", function()
  it("smooths labels, and leaves ignored ones out", function()
    local labels = etude.tensor({ 1, -1 }, "int64")
    local smoothed =
      etude.functional.smooth_labels(etude.zeros({ 2, 2 }), labels, { smoothing = 0.5 })
    assert.are.same({ { 0.25, 0.75 }, { 0, 0 } }, smoothed:totable())
  end)

  it("clips gradients", function()
    local weight = etude.nn.Parameter(etude.zeros({ 2 }));
    (weight * etude.tensor({ 3, -4 }, "float32")):sum():backward()
    local options = { clipping_type = "value", clipping_threshold = 1 }
    etude.functional.apply_gradient_clipping({ weight }, options)
    assert.are.same({ 1, -1 }, weight.grad:totable())
  end)

  it("suggests the function that was meant", function()
    assert.error_matches(function()
      return etude.functional.smooth_label
    end, "did you mean 'smooth_labels'")
  end)
end)
