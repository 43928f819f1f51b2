local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")

-- Trains each model for two steps, and prints a hash of its weights.
local RECIPE = [[
local etude = require("etude")
local models = etude.models

local function images(count, side, target_shape)
  return {
    input = etude.randn({ count, 3, side, side }),
    target = etude.randint(0, 4, target_shape or { count }),
  }
end

local function tokens(count, length)
  return {
    input = etude.randint(0, 300, { count, length }),
    target = etude.randint(0, 300, { count, length }),
  }
end

local function train(name, model, samples, options)
  options = options or {}
  options.model, options.max_duration, options.progress_bar = model, "2ba", false
  options.deterministic_mode = arg[1] == "on"
  options.optimizers = etude.optim.AdamW({ lr = 1e-3 })
  options.algorithms =
    etude.algorithms.GradientClipping({ clipping_type = "norm", clipping_threshold = 0.1 })
  options.train_dataloader =
    etude.data.Loader(etude.data.tensors(samples), { batch_size = #samples.input })
  etude.Trainer(options):fit()
  local hash = 0
  for _, parameter in ipairs(model:parameters()) do
    local values = parameter:detach():double():flatten()
    local sum = (values * etude.arange(#values):double():cos()):sum():item()
    hash = hash * 1000003 + string.unpack("i8", string.pack("d", sum))
  end
  print(name, hash)
end

local gpt = { vocab_size = 300, n_positions = 64, n_embd = 128, n_head = 4, n_layer = 1 }
local thin = { width_multiplier = 0.25, depth_multiplier = 0.1, num_classes = 4 }
local shallow = { channels = 3, image_size = 16, multipliers = { 1, 2 } }
train("resnet", models.resnet({ depth = 20, num_classes = 4 }), images(16, 16))
train("efficientnet", models.efficientnet(thin), images(3, 64))
train("unet", models.unet({ channels = 3, widths = { 16, 64 } }), images(2, 32, { 2, 32, 32 }))
train("gpt2", models.gpt2(gpt), tokens(7, 61), { device_train_microbatch_size = 4 })
train("gpt2-bf16", models.gpt2(gpt), tokens(5, 64), { precision = "amp_bf16" })
train("diffusion", models.diffusion(shallow), images(6, 16))
]]

local function hashes(mode, threads)
  local status, output, complaints = command.run_source(RECIPE, {
    arguments = { mode },
    env = { ETUDE_THREADS = tostring(threads) },
    timeout = 600,
  })
  assert.are.equal(0, status, complaints)
  return output
end

describe("deterministic_mode", function()
  after_each(function()
    etude.deterministic_mode(false)
  end)

  it("row 25: trains to the same weights on 1, 2, 3 and 8 threads", function()
    local alone = hashes("on", 1)
    for _, threads in ipairs({ 2, 3, 8 }) do
      assert.are.equal(alone, hashes("on", threads), threads .. " threads")
    end
  end)

  it("is needed for that", function()
    assert.are_not.equal(hashes("off", 1), hashes("off", 3))
  end)

  it("follows the Trainer that is running", function()
    local recorder, seen = runs.recorder({ "fit_start" }, function()
      return tostring(etude.info().deterministic_mode)
    end)
    local strict = runs.line({ deterministic_mode = true, callbacks = recorder })
    local loose = runs.line({ deterministic_mode = false, callbacks = recorder })
    strict:fit()
    loose:fit()
    assert.are.same({ "true", "false" }, seen)
  end)

  it("leaves what was recorded before it to the mode of that time", function()
    local before = etude.stats().launches
    local _ = etude.ones({ 4 }) + 1
    etude.deterministic_mode(true)
    assert.is_true(etude.stats().launches > before)
  end)

  it("takes only a boolean", function()
    assert.error_matches(function()
      etude.deterministic_mode("yes")
    end, "true or false")
  end)
end)
