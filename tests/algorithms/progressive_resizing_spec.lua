local etude = require("etude")
local probe = require("algorithms.probe")
local ProgressiveResizing = etude.algorithms.ProgressiveResizing
local resize_batch = etude.functional.resize_batch

-- Returns the images' height and width, and what was logged.
local function size_at(elapsed, height, width, options)
  local state, logger = { batch = { input = etude.zeros({ 1, 1, height, width }) } }, {}
  function state.elapsed_duration()
    return elapsed
  end
  function logger:log_metrics(values)
    self.values = values
  end
  ProgressiveResizing(options):after_dataloader(state, logger)
  return { state.batch.input:size(3), state.batch.input:size(4) }, logger.values
end

local function coordinates(height, width)
  local mask = etude.arange(height * width):reshape(1, height, width)
  return mask:float():unsqueeze(2), mask
end

describe("ProgressiveResizing", function()
  it("gives 112 of 224 up to half the run, 168 at 0.65, and all from 0.8", function()
    for elapsed, side in pairs({ [0] = 112, [0.5] = 112, [0.65] = 168, [0.8] = 224, [1] = 224 }) do
      assert.are.same({ side, side }, (size_at(elapsed, 224, 224)))
    end
    local _, logged = size_at(0.65, 100, 224)
    assert.are.equal(75, logged["progressive_resizing/height"])
    assert.are.equal(168, logged["progressive_resizing/width"])
    assert.is_near(0.75, logged["progressive_resizing/scale_factor"], 1e-12)
  end)

  it("rounds the width to the increment, ties to even, and never to nothing", function()
    assert.are.same({ 8, 8 }, (size_at(0, 20, 20)))
    assert.are.same({ 16, 16 }, (size_at(0, 28, 28)))
    assert.are.same({ 4, 4 }, (size_at(0, 49, 49, { initial_scale = 0 })))
  end)

  it("returns to a width that is no multiple of the increment", function()
    assert.are.same({ 29, 29 }, (size_at(0.8, 29, 29)))
  end)

  it("jumps to the full size if there is no time to grow, and refuses less", function()
    local options = { delay_fraction = 0.7, finetune_fraction = 0.3 }
    assert.are.same({ 16, 16 }, (size_at(0.69, 32, 32, options)))
    assert.are.same({ 32, 32 }, (size_at(0.7, 32, 32, options)))
    assert.error_matches(function()
      ProgressiveResizing({ delay_fraction = 0.9 })
    end, "must be at most 1, but is 1.1")
  end)

  it("resizes by nearest neighbour, and masks only when asked", function()
    local images, masks = coordinates(4, 4)
    local small, same = resize_batch(images, masks, 0.5)
    assert.are.same({ { { { 0, 2 }, { 8, 10 } } } }, small:totable())
    assert.are.equal(masks, same)
    local _, small_masks = resize_batch(images, masks + (1 << 40), 0.5, { resize_targets = true })
    assert.are.same({ { { 0, 2 }, { 8, 10 } } }, (small_masks - (1 << 40)):totable())
    assert.error_matches(function()
      resize_batch(images, etude.arange(1), 0.5, { resize_targets = true })
    end, "resize_targets needs masks, .* but got int64%[1%]")
  end)

  it("crops images and masks to one window, which may be any", function()
    etude.seed(0)
    local images, masks = coordinates(3, 3)
    local corners = {}
    for _ = 1, 40 do
      local x, y = resize_batch(images, masks, 2 / 3, { mode = "crop", resize_targets = true })
      local first = y[1][1][1]:item()
      assert.are.same({ { first, first + 1 }, { first + 3, first + 4 } }, x[1][1]:totable())
      assert.are.same(x[1]:totable(), y:totable())
      corners[first] = true
    end
    assert.are.same({ [0] = true, [1] = true, [3] = true, [4] = true }, corners)
  end)

  it("grows in a run, and builds no plan as the window moves", function()
    local columns = { input = coordinates(16, 16), target = etude.arange(1) }
    local counter, built = etude.algorithm("Counter")(), {}
    function counter:epoch_end()
      table.insert(built, etude.stats().plans_built)
    end
    local methods = { ProgressiveResizing({ mode = "crop" }), counter }
    local widths = {}
    for index, step in ipairs(probe.train(columns, { 1, 2 }, methods, { duration = "10ep" })) do
      widths[index] = #step.input[1][1][1]
    end
    assert.are.same({ 8, 8, 8, 8, 8, 8, 12, 12, 16, 16 }, widths)
    assert.are.equal(built[2], built[6])
  end)
end)
