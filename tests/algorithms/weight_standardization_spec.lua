local checks = require("algorithms.layer_checks")
local etude = require("etude")
local nn, surgery = etude.nn, etude.surgery
local apply = etude.functional.apply_weight_standardization

describe("WeightStandardization", function()
  local model, x
  before_each(function()
    etude.seed(1)
    model, x = nn.Sequential({ nn.Conv2d(4, 6, 3) }), etude.randn({ 2, 4, 5, 5 })
  end)

  it("computes with a filter of mean 0 and variance 1, and leaves the stored one", function()
    model = nn.Sequential({ nn.Conv2d(2, 1, 1, { bias = false }) })
    model[1].weight:detach():copy_(etude.tensor({ 3.0, 7.0 }):reshape({ 1, 2, 1, 1 }))
    apply(model)
    checks.assert_near({ 3 }, model(etude.tensor({ 2.0, 5.0 }):reshape({ 1, 2, 1, 1 })):flatten())
    assert.are.same({ 3, 7 }, model:state_dict()["0.weight"]:flatten():totable())
  end)

  it("is blind to W -> aW + b, and gives each filter a gradient that sums to 0", function()
    apply(model)
    local before, weight = model(x), model[1].weight
    before:sin():sum():backward()
    assert.is_true(weight.grad:abs():max():item() > 10)
    checks.assert_near(etude.zeros({ 6 }), weight.grad:sum({ 2, 3, 4 }), 1e-3)
    weight:detach():mul_(3):add_(0.5)
    checks.assert_near(before, model(x), 1e-4)
  end)

  it("standardises the product of a factorised layer, with the product's gradients", function()
    etude.functional.apply_factorization(model, { min_channels = 4, latent_channels = 2 })
    apply(model)
    local conv = model[1]
    local function outcome(y)
      model:zero_grad()
      y:sin():mean():backward()
      return { y, conv.up_weight.grad, conv.down_weight.grad }
    end
    local product = conv.up_weight:flatten(2):matmul(conv.down_weight:flatten(2))
    local whole = etude.layer_norm(product, { eps = 1e-10 }):reshape({ 6, 4, 3, 3 })
    local expected = outcome(etude.conv2d(x, whole, conv.bias))
    for index, actual in ipairs(outcome(model(x))) do
      checks.assert_near(expected[index], actual, 1e-4)
    end
  end)

  it("skips the last n convolutions, and filters of one number", function()
    model = nn.Sequential({ nn.Conv2d(1, 2, 1), nn.Conv2d(2, 2, 1), nn.Conv2d(2, 2, 1) })
    local method = etude.algorithms.WeightStandardization({ n_last_layers_ignore = 1 })
    local logged = checks.hyperparameters(method, model)
    assert.are.equal(1, logged["WeightStandardization/num_weights_standardized"])
    assert.is_true(surgery.has(model[2], "WeightStandardization"))
  end)

  it("is recorded, acts once, and warns if nothing matches", function()
    checks.assert_finds_nothing(apply, model, { n_last_layers_ignore = 2 }, "the last 2")
    assert.are.equal(1, apply(model))
    assert.are.equal(0, apply(model))
    assert.are.equal("weight_standardization", surgery.record(model)[1].name)
  end)
end)
