local command = require("support.command")
local etude = require("etude")
local image_runs = require("algorithms.image_runs")
local probe = require("algorithms.probe")
local ColOut, colout_batch = etude.algorithms.ColOut, etude.functional.colout_batch

-- Each pixel holds its number in reading order.
local function coordinates(rows, height, width)
  local mask = etude.arange(height * width):reshape(1, height, width):expand(rows, height, width)
  return mask:float():unsqueeze(2):clone(), mask:clone()
end

-- Asserts that whole rows and columns were kept, in order.
local function assert_thinned(pixels, width)
  for y, row in ipairs(pixels) do
    for x, number in ipairs(row) do
      assert.are.equal(row[1] // width * width + pixels[1][x] % width, number)
      assert.is_true((x == 1 or number > row[x - 1]) and (y == 1 or number > pixels[y - 1][x]))
    end
  end
end

describe("ColOut", function()
  before_each(function()
    etude.seed(0)
  end)

  it("makes 27 x 27 of 32 x 32, alike for all samples and their masks", function()
    local images, masks = colout_batch(coordinates(2, 32, 32))
    assert.are.equal("float32[2, 1, 27, 27]", images:describe())
    assert.are.same(images:squeeze(2):totable(), masks:totable())
    assert.are.same(masks[1]:totable(), masks[2]:totable())
    assert_thinned(masks[1]:totable(), 32)
  end)

  it("takes one image, and keeps at least one row", function()
    local image = colout_batch(etude.ones({ 3, 8, 10 }), { p_row = 1, p_col = 0.25 })
    assert.are.same({ 3, 1, 7 }, image:shape())
  end)

  it("cuts a target only if it is a mask, and resize_target allows", function()
    local images, masks = coordinates(8, 8, 8)
    local dense = etude.ones({ 8, 8 })
    assert.are.equal(dense, select(2, colout_batch(images, dense)))
    assert.are.equal(masks, select(2, colout_batch(images, masks, { resize_target = false })))
    assert.error_matches(function()
      colout_batch(images, dense, { resize_target = true })
    end, "resize_target needs a target with the height and width .* but got float32%[8, 8%]")
  end)

  it("cuts each training batch anew", function()
    local images, masks = coordinates(2, 8, 8)
    local columns = { input = images, target = masks }
    local steps = probe.train(columns, { 2, 64, 6, 6 }, { ColOut() }, { duration = "2ep" })
    assert.are.same(steps[2].input[1][1], steps[2].target[1])
    assert.are_not.same(steps[1].input, steps[2].input)
  end)

  it("acts before ProgressiveResizing and CutOut, wherever it is listed", function()
    local columns = { input = coordinates(2, 32, 32), target = etude.arange(2) }
    local resizing, holes = etude.algorithms.ProgressiveResizing, etude.algorithms.CutOut
    local steps = probe.train(columns, { 2, 2 }, { holes(), resizing(), ColOut() })
    assert.are.same(steps, probe.train(columns, { 2, 2 }, { ColOut(), resizing(), holes() }))
    assert.are.equal(12, #steps[1].input[1][1])
  end)

  it("cuts each sample in its own way without batch, and every row as often", function()
    local folder <close> = command.temporary_folder()
    local method = ColOut({ batch = false, p_row = 0.5, p_col = 0.25 })
    local trainer, seen = image_runs.trainer(image_runs.ramps(folder, 400, 4, 8), { method })
    trainer:fit()
    local kept = { 0, 0, 0, 0 }
    for index, image in ipairs(seen.train) do
      assert.are.same({ 2, 6 }, { #image[1], #image[1][1] })
      if index <= 10 then
        assert_thinned(image[1], 8)
      end
      for _, row in ipairs(image[1]) do
        kept[row[1] // 8 + 1] = kept[row[1] // 8 + 1] + 1
      end
    end
    for _, count in ipairs(kept) do
      assert.is_near(200, count, 35)
    end
    assert.are.equal(4, #seen.eval[1][1])
  end)

  it("refuses to leave masks behind without batch", function()
    assert.error_matches(function()
      ColOut({ batch = false, resize_target = false })
    end, "a mask always follows")
  end)
end)
