local checks = require("algorithms.layer_checks")
local etude = require("etude")
local nn, BlurPool = etude.nn, etude.algorithms.BlurPool
local apply_blurpool = etude.functional.apply_blurpool

-- It keeps every second pixel.
local function subsampler(options)
  local model = nn.Sequential({ nn.Conv2d(1, 1, 1, { stride = 2, bias = false }) })
  nn.init.ones_(model[1].weight)
  apply_blurpool(model, { min_channels = 1, blur_first = options.blur_first })
  return model
end

describe("BlurPool", function()
  it("blurs ones to 1 inside, 0.75 on edges and 0.5625 in corners", function()
    local edge, middle = { 0.5625, 0.75, 0.5625 }, { 0.75, 1, 0.75 }
    for _, blur_first in ipairs({ true, false }) do
      local blurred = subsampler({ blur_first = blur_first })(etude.ones({ 1, 1, 5, 5 }))
      assert.are.same({ edge, middle, edge }, blurred[1][1]:totable())
    end
  end)

  it("takes maxima at stride 1, and then blurs at the old stride", function()
    local model = nn.Sequential({ nn.MaxPool2d(2) })
    assert.are.equal(1, apply_blurpool(model))
    local x = etude.zeros({ 1, 1, 4, 4 })
    x[1][1][2][2] = 16 -- so the maxima are 16 in the top left 2 x 2 of 3 x 3
    assert.are.same({ { 9, 3 }, { 3, 1 } }, model(x)[1][1]:totable())
  end)

  it("changes 6 convolutions and 1 pool of ResNet-50, and no name", function()
    local model = etude.models.resnet({ depth = 50 })
    local names = checks.names(model)
    local logged = checks.hyperparameters(BlurPool(), model)
    assert.are.equal(6, logged["blurpool/num_blurconv_layers"])
    assert.are.equal(1, logged["blurpool/num_blurpool_layers"])
    assert.are.same(names, checks.names(model))
    assert.are.equal(0, apply_blurpool(model))
  end)

  it("changes only what the options choose", function()
    local function count(options)
      local narrow, wide = nn.Conv2d(15, 16, 1, { stride = 2 }), nn.Conv2d(16, 2, 1, { stride = 2 })
      local layers = { narrow, nn.Conv2d(16, 16, 1), wide, nn.MaxPool2d(2), nn.MaxPool2d(2) }
      return apply_blurpool(nn.Sequential(layers), options)
    end
    assert.are.equal(3, count())
    assert.are.equal(4, count({ min_channels = 15 }))
    assert.are.equal(2, count({ replace_convs = false }))
    assert.are.equal(1, count({ replace_maxpools = false }))
  end)

  it("adds one kernel to backward, since the filter has no gradient", function()
    local function backward_tasks(model)
      local output = model(etude.ones({ 1, 16, 4, 4 }):contiguous("channels_last"):requires_grad())
      local loss = output:sum()
      loss:item()
      local before = etude.stats().tasks_run
      loss:backward()
      etude.synchronize()
      return etude.stats().tasks_run - before
    end
    local function strided()
      return nn.Sequential({ nn.Conv2d(16, 16, 3, { stride = 2 }) })
    end
    collectgarbage("stop") -- a collected input would need no gradient
    finally(function()
      collectgarbage("restart")
    end)
    local blurred = strided()
    apply_blurpool(blurred)
    assert.are.equal(backward_tasks(strided()) + 1, backward_tasks(blurred))
  end)

  it("refuses to replace neither, and warns if nothing matches", function()
    local neither = { replace_convs = false, replace_maxpools = false }
    assert.error_matches(function()
      BlurPool(neither)
    end, "both false")
    assert.error_matches(function()
      apply_blurpool(nn.Sequential({ nn.MaxPool2d(2) }), neither)
    end, "both false")
    local stem = nn.Sequential({ nn.Conv2d(3, 16, 3, { stride = 2 }) })
    checks.assert_finds_nothing(apply_blurpool, stem, {}, "16 inputs or more")
  end)
end)
