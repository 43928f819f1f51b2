local command = require("support.command")
local etude = require("etude")
local image_runs = require("algorithms.image_runs")
local algorithms, T = etude.algorithms, etude.data.transforms
local augmix_image = etude.functional.augmix_image

describe("AugMix", function()
  before_each(function()
    etude.seed(0)
  end)

  it("gives the image back if its operations change nothing", function()
    local images = etude.arange(256):byte():reshape(1, 1, 16, 16):expand(20, 3, 16, 16)
    for _, alpha in ipairs({ 1e-6, 1, 1e6 }) do
      local mixed = augmix_image(images, { alpha = alpha, augmentation_set = { "autocontrast" } })
      assert.is_true(mixed:eq(images):all():item())
    end
  end)

  it("gives the chains a share from Beta(alpha, alpha)", function()
    -- Every chain stretches the level 1 to 255, so the result shows their share.
    local images = etude.tensor({ 0, 1 }):byte():reshape(1, 1, 1, 2):expand(1000, 1, 1, 2)
    for _, alpha in ipairs({ 0.2, 3 }) do
      local mixed = augmix_image(images, { alpha = alpha, augmentation_set = { "autocontrast" } })
      local shares = (mixed:select(4, 2):float() - 1) / 254
      assert.is_near(0.5, shares:mean():item(), 0.04)
      assert.is_near(1, shares:var():item() * 4 * (2 * alpha + 1), 0.12)
    end
  end)

  it("follows RandAugment wherever it is listed, and leaves evaluation alone", function()
    local folder <close> = command.temporary_folder()
    local function fit(methods, transform)
      local dataset = image_runs.ramps(folder, 4, 8, 8, { transform = transform })
      local trainer, seen = image_runs.trainer(dataset, methods)
      trainer:fit()
      return seen
    end
    local seen = fit({ algorithms.AugMix(), algorithms.RandAugment() })
    assert.are.same(fit({}, { T.RandAugment(), T.AugMix() }).train, seen.train)
    assert.are_not.same(fit({}, T.RandAugment()).train, seen.train)
    assert.are.same(fit({}).eval, seen.eval)
  end)

  it("refuses masks", function()
    assert.error_matches(function()
      etude.data.transform_image(etude.ones({ 1, 2, 2 }), T.AugMix(), etude.ones({ 2, 2 }, "int64"))
    end, "no mask can follow it")
  end)
end)
