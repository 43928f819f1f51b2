local etude = require("etude")
local image_models = require("support.image_models")
local runs = require("support.runs")
local suite = require("support.suite")
local diffusion, difference = etude.models.diffusion, runs.distance

-- Its weights are all drawn, since those that start at zero would hide most of the network.
local function small(options)
  local defaults = { image_size = 7, width = 8, multipliers = { 1, 2 }, steps = 20 }
  local model = diffusion(require("pl.tablex").union(defaults, options or {}))
  return etude.nn.init.apply(model, { "xavier_normal" })
end

local function clean_batch(count)
  return { input = etude.rand({ count, 1, 7, 7 }), target = etude.arange(count) % 3 }
end

-- For pixels that are independent and normal, the best prediction has a closed form.
local function perfect_for_normal_pixels(mean, std)
  local model = diffusion({ image_size = 16, multipliers = { 1 } })
  mean, std = 2 * mean - 1, 2 * std
  function model.denoiser:forward(x, time)
    local angle = ((time + 1) * (math.pi / 2000)):reshape({ #x, 1, 1, 1 })
    local cos, sin = angle:cos(), angle:sin()
    local surprise = (x - cos * mean) / (cos * cos * std * std + sin * sin)
    return cos * sin * surprise - sin * (mean + cos * std * std * surprise)
  end
  return model
end

describe("models.diffusion", function()
  before_each(function()
    etude.seed(0)
  end)

  it("overfits a batch", function()
    local model = small({ num_classes = 3 })
    image_models.assert_overfits(model, model:add_noise(clean_batch(3)), { lr = 0.01 })
  end)

  suite.it_long("learns two images well enough to draw each by its class", function()
    local model = diffusion({ num_classes = 2 })
    local shapes = image_models.masked(1, 28).target:unsqueeze(2):float()
    local labels = etude.arange(16) % 2
    local rows = etude.data.tensors({ input = shapes[labels], target = labels })
    etude
      .Trainer({
        model = model,
        train_dataloader = etude.data.Loader(rows, { batch_size = 16 }),
        optimizers = etude.optim.Adam({ lr = 3e-3 }),
        schedulers = etude.schedulers.CosineAnnealing(),
        max_duration = "200ba",
        progress_bar = false,
      })
      :fit()
    assert.is_near(0, (model:sample(2, { labels = { 0, 1 } }) - shapes):abs():mean():item(), 0.05)
  end)

  it("runs in bfloat16", function()
    image_models.assert_autocasts(small({ num_classes = 3 }), clean_batch(4))
  end)

  it("adds noise from which the target leads back to the image", function()
    local batch = clean_batch(200)
    local noisy = small():add_noise(batch)
    local angle = ((noisy.time + 1) * (math.pi / 40)):reshape({ 200, 1, 1, 1 })
    local image = angle:cos() * noisy.input - angle:sin() * noisy.target
    local noise = angle:sin() * noisy.input + angle:cos() * noisy.target
    assert.is_near(0, difference(2 * batch.input - 1, image), 1e-5)
    assert.is_near(1, noise:std():item(), 0.03)
    assert.are.same({ 0, 19 }, { noisy.time:min():item(), noisy.time:max():item() })
  end)

  it("draws new noise in training, and none for a batch with a time", function()
    local model, batch = small({ num_classes = 3 }), clean_batch(2)
    assert.is_true(difference(model(batch).target, model(batch).target) > 0.1)
    assert.are.equal(0, difference(model(model:example()), model(model:example())))
    image_models.assert_rebuilds(model)
  end)

  it("evaluates to the same loss, however the images are batched", function()
    local model, rows = small(), etude.data.tensors(clean_batch(40))
    local function loss(options)
      local loader = etude.data.Loader(rows, options)
      local trainer =
        etude.Trainer({ model = model, eval_dataloader = loader, progress_bar = false })
      return trainer:eval().eval.loss
    end
    assert.is_near(loss({ batch_size = 40 }), loss({ batch_size = 16, shuffle = true }), 1e-5)

    local time = model:eval():add_noise(clean_batch(400)).time
    assert.is_near(9.5, time:float():mean():item(), 1)
  end)

  describe("sample", function()
    for _, eta in ipairs({ 0, 0.5, 1 }) do
      it(("draws from the data's distribution with eta %s"):format(eta), function()
        local images = perfect_for_normal_pixels(0.6, 0.1):sample(16, { steps = 250, eta = eta })
        assert.is_near(0.6, images:mean():item(), 0.005)
        assert.is_near(0.1, images:std():item(), 0.005)
      end)
    end

    it("gives images in [0, 1] that follow the seed and the labels", function()
      local model = small({ num_classes = 3 })
      local function sample(seed, label)
        return model:sample(2, { steps = 3, eta = 1, seed = seed, labels = { 0, label } })
      end
      local images = sample(1, 1)
      assert.are.same({ 2, 1, 7, 7 }, images:shape())
      assert.is_true(images:min():item() >= 0 and images:max():item() <= 1)
      assert.are.equal(0, difference(images, sample(1, 1)))
      assert.is_true(difference(images, sample(2, 1)) > 0.01)
      assert.are.equal(0, difference(images[1], sample(1, 2)[1]))
      assert.is_true(difference(images[2], sample(1, 2)[2]) > 0.01)
    end)

    it("leaves the modes as they were, and with a seed the next draws too", function()
      local model = small({ num_classes = 3 })
      model.denoiser.stem:eval()
      etude.seed(5)
      local expected = etude.rand({}):item()
      etude.seed(5)
      assert.is_false(model:sample(1, { steps = 1, seed = 0 }):needs_grad())
      assert.are.equal(expected, etude.rand({}):item())
      assert.are.same({ true, false }, { model.training, model.denoiser.stem.training })
    end)

    it("refuses what the model cannot do", function()
      local plain, conditioned = small(), small({ num_classes = 3 })
      for message, case in pairs({
        ["steps is 21, but the model has only 20"] = { plain, { steps = 21 } },
        ["labels need a model that was made with num_classes"] = { plain, { labels = { 0, 1 } } },
        ["one value for each of the 2 images"] = { conditioned, { labels = { 0 } } },
        ["labels must be integers from 0 to 2"] = { conditioned, { labels = { 1, 3 } } },
        ["each an integer"] = { conditioned, { labels = { "shirt", "bag" } } },
      }) do
        assert.error_matches(function()
          case[1]:sample(2, case[2])
        end, message, 1, true)
      end
    end)
  end)
end)
