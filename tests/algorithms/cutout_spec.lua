local etude = require("etude")
local probe = require("algorithms.probe")
local CutOut, cutout_batch = etude.algorithms.CutOut, etude.functional.cutout_batch

describe("CutOut", function()
  before_each(function()
    etude.seed(0)
  end)

  it("zeroes 256 pixels of 32 x 32 in each channel, or fewer at an edge", function()
    local images, unclipped = etude.ones({ 2, 3, 32, 32 }), 0
    for _ = 1, 30 do
      local holes = cutout_batch(images):eq(0)
      assert.is_true(holes:eq(holes[1][1]):all():item())
      local hole = holes[1][1]
      local area, inner = hole:sum():item(), hole:slice(1, 2, -2):slice(2, 2, -2):sum():item()
      assert.are.equal(hole:any(1):sum():item() * hole:any(2):sum():item(), area)
      assert.is_true(area == 256 or inner < area and area >= 64 and area < 256)
      unclipped = unclipped + (inner == area and 1 or 0)
    end
    assert.is_true(unclipped > 0)
    assert.are.equal(1, images:min():item())
  end)

  it("measures a hole by the shorter side, and cuts num_holes of them", function()
    local image = etude.ones({ 1, 40, 400 }, "uint8")
    for holes = 0, 3 do
      local largest = 0
      for _ = 1, 10 do
        local cut = cutout_batch(image, { num_holes = holes, length = 0.1 })
        assert.are.equal("uint8[1, 40, 400]", cut:describe())
        largest = math.max(largest, cut:eq(0):sum():item())
      end
      assert.are.equal(16 * holes, largest)
    end
  end)

  it("cuts anew at each step, leaves masks alone, and needs no new plan", function()
    local columns =
      { input = etude.ones({ 2, 1, 8, 8 }), target = etude.ones({ 2, 8, 8 }, "int64") }
    local counter, built = etude.algorithm("Counter")(), {}
    function counter:epoch_end()
      table.insert(built, etude.stats().plans_built)
    end
    local steps = probe.train(columns, { 2, 2, 8, 8 }, { CutOut(), counter }, { duration = "9ep" })
    assert.are_not.same(steps[1].input, steps[2].input)
    assert.are.same(columns.target:totable(), steps[1].target)
    assert.are.equal(built[2], built[9])
  end)

  it("refuses what is no image", function()
    assert.error_matches(function()
      probe.train(
        { input = etude.ones({ 2, 3 }), target = etude.arange(2) },
        { 2, 2 },
        { CutOut() }
      )
    end, "CutOut needs images of shape .* but got float32%[2, 3%]")
  end)
end)
