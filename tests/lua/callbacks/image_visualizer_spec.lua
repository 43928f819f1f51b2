local etude = require("etude")
local logged_run = require("support.logged_run")

-- Fits a model of 2 classes for each pixel, and returns what was logged as images.
local function shown(input, options, trainer_options)
  local calls = {}
  local gallery = {}
  function gallery:log_images(images, details)
    calls[#calls + 1] = { images = images:clone(), name = details.name, masks = details.masks }
  end
  local layer = etude.nn.Conv2d(1, 2, 1)
  layer:load_state_dict({ weight = etude.zeros({ 2, 1, 1, 1 }), bias = etude.tensor({ 0.0, 9 }) })
  local loader = logged_run.loader({ input = input, target = etude.zeros({ 8, 2, 2 }, "int64") })

  trainer_options.model, trainer_options.loggers = etude.Classifier(layer), { gallery }
  trainer_options.train_dataloader, trainer_options.eval_dataloader = loader, loader
  trainer_options.callbacks = { etude.callbacks.ImageVisualizer(options) }
  logged_run.fit(trainer_options)
  return calls
end

describe("ImageVisualizer", function()
  local ramp = etude.arange(32.0):reshape({ 8, 1, 2, 2 })

  it(
    "logs the first images of some batches, across microbatches, and of each evaluation",
    function()
      local calls = shown(
        ramp / 32,
        { interval = "2ba", num_images = 5 },
        { max_duration = "3ba", eval_interval = "3ba", device_train_microbatch_size = 2 }
      )
      local names = {}
      for index, call in ipairs(calls) do
        names[index] = call.name
        assert.are.same((ramp / 32):narrow(1, 1, 5):totable(), call.images:totable())
        assert.is_nil(call.masks)
      end
      assert.are.same({ "Images/Train", "Images/Train", "Images/Eval" }, names)
    end
  )

  it("stretches standardized images to the range from 0 to 1", function()
    local images = shown(ramp - 2, { num_images = 1 }, { max_duration = "1ba" })[1].images
    assert.are.same({ 0, 1, 2, 3 }, (images * 3):round():flatten():totable())
  end)

  it("adds the true and the predicted masks", function()
    local masks =
      shown(ramp, { mode = "segmentation", num_images = 1 }, { max_duration = "1ba" })[1].masks
    assert.are.same({ { { 0, 0 }, { 0, 0 } } }, masks.ground_truth:totable())
    assert.are.same({ { { 1, 1 }, { 1, 1 } } }, masks.prediction:totable())
  end)

  it("refuses an input that is no image", function()
    assert.error_matches(function()
      logged_run.fit({ callbacks = { etude.callbacks.ImageVisualizer() } })
    end, "needs a batch of images in 'input', but got a tensor, float32[8, 4]", 1, true)
  end)
end)
