-- At full size, so the doubles only check and count the work. The real cuDNN builds the plans.
local etude = require("etude")
local gpu = require("gpu.support")
local suite = require("support.suite")

local function images(count, channels, side, target_shape)
  return {
    input = etude.zeros({ count, channels, side, side }),
    target = etude.zeros(target_shape or { count }, "int64"),
  }
end

-- The family, its options, and the batch.
local MODELS = {
  { "mnist", {}, { 128, 1, 28 } },
  { "resnet", { depth = 9 }, { 512, 3, 32 } },
  { "resnet", { depth = 9, whitening = true }, { 512, 3, 32 } },
  { "resnet", { depth = 56 }, { 128, 3, 32 } },
  { "resnet", { depth = 18 }, { 256, 3, 224 } },
  { "resnet", { depth = 50 }, { 128, 3, 224 } },
  { "efficientnet", {}, { 64, 3, 224 } },
  { "vit", {}, { 64, 3, 224 } },
  { "unet", { channels = 3 }, { 8, 3, 192, { 8, 192, 192 } } },
  { "deeplab", {}, { 4, 3, 512, { 4, 512, 512 } } },
  { "diffusion", { channels = 3, image_size = 32 }, { 64, 3, 32 } },
}

local PRECISIONS = {
  { "bfloat16", autocast = "bfloat16" },
  { "float16", autocast = "float16" },
  { "tf32" },
  { "float32" },
}

local function plans_of_one_step(model, batch, precision)
  local rises = gpu.rises_in(gpu.doubles.counts)
  etude.allow_tf32(precision[1] == "tf32")
  local _ <close> = etude.scope()
  etude
    .autocast(precision.autocast or "float32", function()
      return model:loss(model(batch), batch)
    end)
    :backward()
  etude.synchronize()
  return rises()
end

describe("cuDNN, for an H100, plans every convolution", function()
  local it = suite.it_if(gpu.doubles and not suite.sanitized, "needs the doubles, unsanitized")
  for _, entry in ipairs(MODELS) do
    local family, options, sizes = table.unpack(entry)
    it(("of %s%s"):format(family, options.depth or ""), function()
      gpu.run(function()
        local model, batch = etude.models[family](options), images(table.unpack(sizes))
        for _, precision in ipairs(PRECISIONS) do
          local counts = plans_of_one_step(model, batch, precision)
          assert.is_true(counts.conv_plans > 0)
          assert.are.equal(precision[1] == "float32", counts.tensor_core_plans == 0)
        end
      end, "dry=1")
    end)
  end
end)
