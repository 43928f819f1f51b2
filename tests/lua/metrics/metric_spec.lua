local etude = require("etude")

local Total = etude.metric("RunningTotal")

function Total:measure(outputs)
  return { total = outputs:sum(), rows = #outputs }
end

function Total:finish(sums)
  return { sums.total, sums.rows }
end

describe("a metric of one's own", function()
  it("is named in lower case, and has no value before the first update", function()
    assert.are.equal("running_total", Total().name)
    assert.is_nil(Total():compute())
  end)

  it("keeps the sums of a batch's microbatches apart from the totals", function()
    local metric = Total()
    metric:begin_batch()
    metric:update(etude.tensor({ 1, 2 }), {})
    metric:begin_batch()
    metric:update(etude.tensor({ 10 }), {})
    metric:update(etude.tensor({ 20, 30 }), {})
    assert.are.same({ 60, 3 }, metric:compute(metric.latest))
    assert.are.same({ 63, 5 }, metric:compute())
  end)

  it("adds past the precision of float32", function()
    local metric = Total()
    metric:update(etude.tensor({ 2.0 ^ 24 }), {})
    metric:update(etude.tensor({ 1.0 }), {})
    assert.are.same({ 2 ^ 24 + 1, 2 }, metric:compute())
  end)

  it("goes on from a saved state, which later updates leave alone", function()
    local first, second = Total(), Total()
    first:update(etude.tensor({ 1.5, 2 }), {})
    local saved = first:state_dict()
    first:update(etude.tensor({ 100.0 }), {})

    second:update(etude.tensor({ 1000.0 }), {})
    second:load_state_dict(saved)
    second:update(etude.tensor({ 4.0 }), {})
    assert.are.same({ 7.5, 3 }, second:compute())
  end)

  it("keeps its sums when it is updated inside a scope", function()
    local metric = Total()
    etude.scope(function()
      metric:update(etude.tensor({ 3 }), {})
    end)
    assert.are.same({ 3, 1 }, metric:compute())
    assert.are.same({ 3, 1 }, metric:compute(metric.latest))
  end)

  it("refuses a sum that cannot be added", function()
    local Wordy = etude.metric("Wordy")
    function Wordy:measure()
      return { total = "many" }
    end
    assert.error_matches(function()
      Wordy():update(etude.tensor({ 1 }), {})
    end, "the sum 'total' must be a tensor or a number, but is 'many'")
  end)
end)
