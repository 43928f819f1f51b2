local etude = require("etude")
local image_models = require("support.image_models")
local runs = require("support.runs")
local suite = require("support.suite")
local deeplab, resnet = etude.models.deeplab, etude.models.resnet

local function small(options)
  local defaults = { depth = 18, num_classes = 2, head_width = 16, dilations = { 1, 2 } }
  return deeplab(require("pl.tablex").union(defaults, options or {}))
end

describe("models.deeplab", function()
  before_each(function()
    etude.seed(0)
  end)

  it("overfits a batch", function()
    local model = small({ output_stride = 32 })
    model.backbone:requires_grad(false)
    image_models.assert_overfits(model, image_models.masked(3, 16), { lr = 0.05 })
  end)

  for _, plus in ipairs({ true, false }) do
    suite.it_long(("overfits a batch at its full size, with plus %s"):format(plus), function()
      local model = deeplab({ plus = plus })
      image_models.assert_overfits(model, image_models.masked(3, 48), { lr = 3e-4 })
    end)
  end

  it("runs in bfloat16", function()
    image_models.assert_autocasts(small(), image_models.masked(3, 16))
  end)

  it("copies a backbone's weights, and is rebuilt without it", function()
    local source = resnet({ depth = 18, channels = 1, num_classes = 2 })
    source.bn1.running_mean:fill_(3)
    local model = deeplab({ backbone = source, plus = false, num_classes = 5, head_width = 4 })
    source.conv1.weight:detach():zero_()

    local weights = model:state_dict()
    assert.are.equal(0, runs.distance(weights["backbone.bn1.running_mean"], 3))
    assert.are.same(source.bn1.weight:totable(), weights["backbone.bn1.weight"]:totable())
    assert.is_true(weights["backbone.conv1.weight"]:any():item())
    assert.is_nil(weights["backbone.fc.weight"])
    assert.is_nil(model.options.backbone)
    image_models.assert_rebuilds(model)
    assert.are.same({ 1, 5, 9, 14 }, model:eval()({ input = etude.rand({ 1, 1, 9, 14 }) }):shape())
  end)

  it("weighs cross-entropy and Dice, and leaves out the ignored label", function()
    local model = small({ cross_entropy_weight = 0.375, dice_weight = 1.125, ignore_index = 255 })
    local logits = etude.zeros({ 1, 2, 1, 4 })
    local batch = { target = etude.tensor({ { { 0, 0, 1, 255 } } }) }
    local dice = 1 - (2 * 1 / (1.5 + 2) + 2 * 0.5 / (1.5 + 1)) / 2
    assert.is_near(0.375 * math.log(2) + 1.125 * dice, model:loss(logits, batch):item(), 1e-4)

    local miou = model:get_metrics(false)[1]
    miou:update(logits, batch)
    assert.is_near(100 * (2 / 3 + 0) / 2, miou:compute(), 1e-4)
  end)

  it("refuses options that contradict each other", function()
    for message, options in pairs({
      ["depth is 50, but the backbone's is 18"] = { depth = 50, backbone = resnet({ depth = 18 }) },
      ["the backbone's depth must be one of"] = { backbone = resnet({ depth = 20 }) },
      ["backbone must be a ResNet"] = { backbone = "timm/resnet50.a1_in1k" },
      ["leaves no loss"] = { cross_entropy_weight = 0 },
    }) do
      assert.error_matches(function()
        deeplab(options)
      end, message, 1, true)
    end
  end)

  -- Last, so that no later read makes the tape draw all these weights.
  it("has the parameters of DeepLabv3+ and v3 on ResNet-101", function()
    assert.are.equal(60265286, runs.parameter_count(deeplab()))
    assert.are.equal(84788438, runs.parameter_count(deeplab({ plus = false })))
  end)
end)
