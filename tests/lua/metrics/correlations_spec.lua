local etude = require("etude")

local function matthews(predicted, actual, classes)
  local metric = etude.metrics.MatthewsCorrCoef()
  local scores = etude.tensor(predicted, "int64"):one_hot(classes, "float32")
  metric:update(scores, etude.tensor(actual, "int64"))
  return metric:compute()
end

describe("MatthewsCorrCoef", function()
  it("is (TP TN - FP FN) over the root of the four margins", function()
    local expected = (2 * 2 - 1 * 0) / math.sqrt(3 * 2 * 3 * 2)
    assert.is_near(expected, matthews({ 1, 1, 1, 0, 0, 0 }, { 1, 1, 0, 0, 0, -100 }, 2), 1e-12)
  end)

  it("takes more classes, and is 0 for a constant prediction", function()
    assert.is_near(-0.5, matthews({ 1, 2, 0 }, { 0, 1, 2 }, 3), 1e-12)
    assert.are.equal(0, matthews({ 1, 1 }, { 0, 1 }, 2))
  end)
end)

describe("PearsonCorrCoef", function()
  it("is the same over several batches, and far from zero", function()
    local metric = etude.metrics.PearsonCorrCoef()
    metric:update(etude.tensor({ 1.0, 2.0 }) + 1e4, etude.tensor({ 1.0, 3.0 }))
    metric:update(etude.tensor({ 3.0 }) + 1e4, etude.tensor({ 2.0 }))
    assert.is_near(0.5, metric:compute(), 1e-9)
  end)
end)
