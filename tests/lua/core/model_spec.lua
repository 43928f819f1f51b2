local etude = require("etude")
local nn = etude.nn

local function metric_names(metrics)
  local names = {}
  for index, metric in ipairs(metrics) do
    names[index] = metric.class_name
  end
  return names
end

describe("etude.model", function()
  it("makes the loss a scope, in derived classes too", function()
    local Derived, inner = etude.model("Derived", etude.model("Base")), nil
    function Derived:loss(outputs, batch)
      inner = outputs - batch.target
      return inner:sum()
    end
    assert.are.equal(4, Derived():loss(etude.ones({ 2 }), { target = -1 }):item())
    assert.error_matches(function()
      inner:totable()
    end, "temporary")
  end)

  it("measures with its field `metrics`, or with nothing", function()
    local model = etude.model("Plain")()
    assert.are.same({}, model:get_metrics(true))
    model.metrics = { etude.metrics.Accuracy() }
    assert.are.equal(model.metrics, model:get_metrics(false))
  end)

  it("derives only from models", function()
    assert.error_matches(function()
      etude.model("Wrong", nn.Linear)
    end, "Wrong must derive from a class of model, but got the class Linear")
  end)
end)

describe("Classifier", function()
  local function batch()
    return {
      input = etude.tensor({ { 0, math.log(3) }, { 0, 0 } }),
      target = etude.tensor({ 1, 0 }),
    }
  end

  it("has the mean cross-entropy as its loss, with the count", function()
    local model = etude.Classifier(nn.Identity())
    local loss = model:loss(model(batch()), batch())
    assert.is_near(-(math.log(0.75) + math.log(0.5)) / 2, loss:item(), 1e-6)
    assert.are.equal(2, loss.count:item())
  end)

  it("has Composer's metrics and weight names", function()
    local model = etude.Classifier(nn.Linear(2, 2))
    assert.are.same({ "Accuracy" }, metric_names(model:get_metrics(true)))
    assert.are.same({ "Accuracy", "CrossEntropy" }, metric_names(model:get_metrics(false)))
    assert.are.equal("module.weight", (model:named_parameters()()))
  end)

  it("takes other metrics, or one alone", function()
    local model = etude.Classifier(
      nn.Identity(),
      { train_metrics = {}, val_metrics = etude.metrics.Accuracy() }
    )
    assert.are.same({}, model:get_metrics(true))
    assert.are.same({ "Accuracy" }, metric_names(model:get_metrics(false)))
  end)

  it("takes a module as the loss, and trains its parameters", function()
    local Scaled = nn.module("Scaled")
    function Scaled:init()
      self.scale = nn.Parameter(etude.tensor(2.0))
    end
    function Scaled:forward(_, target)
      return target:sum() * self.scale
    end
    local model = etude.Classifier(nn.Identity(), { loss_fn = Scaled() })
    assert.are.equal(2, model:loss(nil, batch()):item())
    assert.are.equal("loss_fn.scale", (model:named_parameters()()))
  end)

  it("says what is wrong with its module or its batch", function()
    local model = etude.Classifier(nn.Identity())
    for message, call in pairs({
      ["its first argument must be a module, but is a table"] = { etude.Classifier, {} },
      ["a model takes a batch, such as { input = x }"] = { model, etude.ones({ 1 }) },
      ["the batch has no field 'input'; the choices are image"] = { model, { image = 1 } },
    }) do
      assert.matches(message, select(2, pcall(table.unpack(call))), 1, true)
    end
  end)
end)

describe("Regressor", function()
  it("has the mean squared error as its loss and its metric", function()
    local model = etude.Regressor(nn.Identity())
    local batch = { input = etude.tensor({ 1.0, 4.0 }), target = etude.tensor({ 0.0, 1.0 }) }
    assert.are.equal(5, model:loss(model(batch), batch):item())
    assert.are.same({ "MeanSquaredError" }, metric_names(model:get_metrics(false)))
  end)
end)
