local etude = require("etude")
local image_models = require("support.image_models")
local runs = require("support.runs")
local suite = require("support.suite")
local vit = etude.models.vit

local function small(dropout)
  return vit({
    image_size = 8,
    patch_size = 4,
    width = 16,
    depth = 2,
    heads = 2,
    num_classes = 4,
    dropout = dropout,
  })
end

describe("models.vit", function()
  before_each(function()
    etude.seed(0)
  end)

  it("overfits a batch", function()
    image_models.assert_overfits(small(), image_models.labelled(4, 3, 8), { lr = 0.01 })
  end)

  suite.it_long("overfits a batch at its full size", function()
    image_models.assert_overfits(vit(), image_models.labelled(2, 3, 224), { lr = 3e-4 })
  end)

  it("runs in bfloat16", function()
    image_models.assert_autocasts(small(0.1), image_models.labelled(4, 3, 8))
  end)

  it("is rebuilt from its options, and drops out only in training", function()
    local model = small(0.5)
    local example = model:example()
    image_models.assert_rebuilds(model)
    assert.are_not.same(model(example):totable(), model(example):totable())
    model:eval()
    assert.are.same(model(example):totable(), model(example):totable())
  end)

  it("refuses sizes that do not fit", function()
    assert.error_matches(function()
      vit({ image_size = 30 })
    end, "patch_size %(16%) must divide image_size %(30%)")
    assert.error_matches(function()
      vit({ heads = 5 })
    end, "heads %(5%) must divide width %(384%)")
    assert.error_matches(function()
      small()(image_models.labelled(1, 3, 12))
    end, "positions for images of 8 by 8 pixels")
  end)

  -- Last, so that no later read makes the tape draw all these weights.
  it("is ViT-S/16 by default", function()
    assert.are.equal(22036840, runs.parameter_count(vit()))
    assert.are.equal(22050664, runs.parameter_count(vit({ qkv_bias = true })))
  end)
end)
