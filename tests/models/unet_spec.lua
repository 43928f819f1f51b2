local etude = require("etude")
local image_models = require("support.image_models")
local runs = require("support.runs")
local suite = require("support.suite")
local unet = etude.models.unet

local function small()
  return unet({ channels = 1, num_classes = 2, widths = { 8, 16, 16 } })
end

describe("models.unet", function()
  before_each(function()
    etude.seed(0)
  end)

  it("overfits a batch, and then has a full Dice score", function()
    local model, batch = small(), image_models.masked(1, 8)
    image_models.assert_overfits(model, batch, { lr = 0.02 })
    local dice = model:get_metrics(false)[1]
    dice:update(model(batch), batch)
    assert.are.equal("dice", dice.name)
    assert.is_near(100, dice:compute(), 3)
  end)

  suite.it_long("overfits a batch at its full size", function()
    image_models.assert_overfits(unet(), image_models.masked(4, 64), { lr = 3e-3, steps = 150 })
  end)

  it("runs in bfloat16", function()
    image_models.assert_autocasts(small(), image_models.masked(1, 8))
  end)

  it("gives logits of the input's size, odd or even", function()
    local model = small():eval()
    assert.are.same({ 1, 2, 7, 10 }, model({ input = etude.randn({ 1, 1, 7, 10 }) }):shape())
    assert.are.same({ 1, 2, 192, 192 }, model(model:example()):shape())
    image_models.assert_rebuilds(model)
  end)

  it("adds cross-entropy and the foreground's Dice loss, over the labels that count", function()
    local logits, target = etude.zeros({ 1, 2, 1, 4 }), etude.tensor({ { { 0, 0, 1, -1 } } })
    local expected = math.log(2) + 1 - 2 * 0.5 / (1.5 + 1)
    assert.is_near(expected, small():loss(logits, { target = target }):item(), 1e-4)
    assert.is_near(expected, small():loss(logits, { target = target:dense_target(2) }):item(), 1e-4)
  end)

  -- Last, so that no later read makes the tape draw all these weights.
  it("has 24,543,268 parameters", function()
    assert.are.equal(24543268, runs.parameter_count(unet()))
  end)
end)
