local etude = require("etude")
local image_models = require("support.image_models")
local runs = require("support.runs")
local suite = require("support.suite")
local efficientnet = etude.models.efficientnet

local function small()
  return efficientnet({ width_multiplier = 0.1, depth_multiplier = 0.3, num_classes = 4 })
end

describe("models.efficientnet", function()
  before_each(function()
    etude.seed(0)
  end)

  it("draws weights by their fan-out", function()
    local model = efficientnet({ depth_multiplier = 0.1, num_classes = 100 })
    assert.is_near(math.sqrt(2 / 1280), model.conv_head.weight:std():item(), 0.001)
    assert.is_near(math.sqrt(2 / 9), model.blocks[7][1].conv_dw.weight:std():item(), 0.02)
    assert.is_near(0.1, model.classifier.weight:max():item(), 0.001)
    assert.are.equal(0, model.classifier.bias:abs():max():item())
  end)

  it("overfits a batch", function()
    image_models.assert_overfits(small(), image_models.labelled(4, 3, 16), { lr = 0.01 })
  end)

  suite.it_long("overfits a batch at its full size", function()
    image_models.assert_overfits(efficientnet(), image_models.labelled(4, 3, 224), { lr = 1e-3 })
  end)

  it("runs in bfloat16", function()
    image_models.assert_autocasts(small(), image_models.labelled(4, 3, 64))
  end)

  it("is rebuilt from its options, and runs its example", function()
    local model = small():eval()
    image_models.assert_rebuilds(model)
    assert.are.same({ 1, 4 }, model(model:example()):shape())
  end)

  -- Last, so that no later read makes the tape draw all these weights.
  it("is B0 by default, and scales to the published B2", function()
    assert.are.equal(5288548, runs.parameter_count(efficientnet()))
    local b2 = efficientnet({ width_multiplier = 1.1, depth_multiplier = 1.2 })
    assert.are.equal(9109994, runs.parameter_count(b2))
  end)

  it("drops the branch of block i at 0.2 i / 16, where there is a shortcut", function()
    local blocks = efficientnet().blocks
    assert.is_nil(blocks[2][1].drop_path)
    assert.is_near(0.2 * 2 / 16, blocks[2][2].drop_path.p, 1e-12)
    assert.is_near(0.2 * 14 / 16, blocks[6][4].drop_path.p, 1e-12)
  end)
end)
