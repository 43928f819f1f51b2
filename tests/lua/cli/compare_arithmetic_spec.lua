local Plan = require("etude.cli.compare.plan")
local analysis = require("etude.cli.compare.analysis")
local bounds = require("etude.cli.compare.bounds")
local wording = require("etude.cli.compare.wording")

local HIGHER, LOWER, NAN = 1, -1, 0 / 0

local function exactly(value)
  return { low = value, high = value }
end

local function at_most(value)
  return { low = 0, high = value }
end

local function above(value)
  return { low = value, high = math.huge }
end

-- Each point is { seconds, quality }.
local function time_to(target, sign, points)
  local curve = {}
  for index, point in ipairs(points) do
    curve[index] = { seconds = point[1], quality = point[2] }
  end
  return bounds.time_to(curve, target, sign)
end

-- Each row is { length, seconds, the quality of seed 0, that of seed 1... }.
local function entry(rows, whole)
  local runs = {}
  for _, row in ipairs(rows) do
    for seed = 0, #row - 3 do
      runs[#runs + 1] =
        { length = row[1], seed = seed, seconds = row[2], steps = 1, quality = row[seed + 3] }
    end
  end
  return { runs = runs, whole = whole }
end

describe("the time to a target", function()
  it("lies on the line between the points around it, in either direction", function()
    assert.are.same(exactly(25), time_to(75, HIGHER, { { 40, 90 }, { 10, 50 }, { 20, 70 } }))
    assert.are.same(exactly(17.5), time_to(2.5, LOWER, { { 10, 4 }, { 20, 2 }, { 40, 1 } }))
    assert.are.same(exactly(20), time_to(70, HIGHER, { { 10, 50 }, { 20, 70 } }))
  end)

  it("is the first crossing of a curve that falls back", function()
    local curve = { { 10, 60 }, { 20, 80 }, { 30, 60 }, { 40, 90 } }
    assert.are.same(exactly(15), time_to(70, HIGHER, curve))
  end)

  it("is only a bound outside the points", function()
    assert.are.same(at_most(10), time_to(50, HIGHER, { { 10, 50 }, { 20, 70 } }))
    assert.are.same(above(20), time_to(71, HIGHER, { { 10, 50 }, { 20, 70 } }))
    assert.are.same(bounds.UNKNOWN, time_to(71, HIGHER, {}))
  end)

  it("takes nothing from a value that is not finite", function()
    assert.are.same(at_most(30), time_to(70, HIGHER, { { 10, 50 }, { 20, NAN }, { 30, 90 } }))
    assert.are.same(above(20), time_to(70, HIGHER, { { 10, 50 }, { 20, math.huge } }))
    assert.are.same(bounds.UNKNOWN, time_to(NAN, HIGHER, { { 10, 50 } }))
  end)
end)

describe("a speed-up", function()
  it("says no more than its two times allow", function()
    for _, case in ipairs({
      { exactly(30), exactly(10), "3.00x" },
      { exactly(30), at_most(10), "at least 3.00x" },
      { exactly(30), above(10), "at most 3.00x" },
      { at_most(30), exactly(10), "at most 3.00x" },
      { at_most(30), above(10), "at most 3.00x" },
      { above(30), exactly(10), "at least 3.00x" },
      { above(30), at_most(10), "at least 3.00x" },
      { at_most(30), at_most(10), "unknown" },
      { above(30), above(10), "unknown" },
      { bounds.UNKNOWN, exactly(10), "unknown" },
    }) do
      assert.are.equal(case[3], wording.speed_up(bounds.ratio(case[1], case[2])))
    end
  end)

  it("keeps the seeds that gave only a bound in its spread", function()
    local function spread(...)
      return wording.speed_up_spread({ by_seed = { ... } })
    end
    assert.are.equal("2.00x to 4.00x", spread(exactly(3), exactly(4), exactly(2)))
    assert.are.equal("<2.50x to >3.00x", spread(exactly(4), above(3), at_most(2.5)))
    assert.are.equal("-", spread(exactly(3)))
  end)
end)

describe("the analysis", function()
  local GOAL = { sign = HIGHER, full_length = 1 }

  it("reads the mean curves, and each seed against its own baseline", function()
    local baseline = entry({ { 0.5, 20, 60, 64 }, { 1, 40, 78, 82 } })
    local recipe = entry({ { 0.5, 8, 76, 66 }, { 1, 16, 84, 98 } })
    local target = analysis.complete({ baseline, recipe }, GOAL)

    assert.are.same({ overall = 80, length = 1, by_seed = { [0] = 78, 82 } }, target)
    assert.are.near(math.sqrt(8), baseline.curve[2].quality_deviation, 1e-12)
    assert.are.near(8 + 8 * 9 / 20, recipe.time.overall.low, 1e-12) -- the means are 71 and 91
    assert.are.near(40 / 11.6, recipe.speed_up.overall.low, 1e-12)
    assert.are.same({ [0] = exactly(10), exactly(12) }, recipe.time.by_seed)
    assert.are.same({ [0] = exactly(4), exactly(40 / 12) }, recipe.speed_up.by_seed)
  end)

  it("gives the baseline the time of a shorter schedule that is good enough", function()
    local baseline = entry({ { 0.25, 10, 70 }, { 0.5, 20, 90 }, { 1, 40, 80 } })
    local recipe = entry({ { 0.25, 4, 76 }, { 0.5, 8, 92 } })
    analysis.complete({ baseline, recipe }, GOAL)
    assert.are.same(exactly(15), baseline.time.overall)
    assert.are.same(exactly(3), recipe.speed_up.overall)
  end)

  it("holds every seed to a target that is given", function()
    local baseline = entry({ { 0.5, 20, 60, 64 }, { 1, 40, 76, 68 } })
    analysis.complete({ baseline }, { sign = HIGHER, full_length = 1, target = 72 })
    assert.are.same({ [0] = exactly(35), above(40) }, baseline.time.by_seed)
  end)

  it("knows nothing without the baseline's full length", function()
    local recipe = entry({ { 0.5, 8, 76 }, { 1, 16, 84 } })
    analysis.complete({ entry({ { 0.5, 20, 60 } }), recipe }, GOAL)
    assert.are.same({ overall = bounds.UNKNOWN, by_seed = {} }, recipe.speed_up)
  end)

  it("measures an algorithm against the recipe without it, seed by seed", function()
    local baseline = entry({ { 0.5, 20, 60, 60 }, { 1, 40, 80, 80 } })
    local whole = entry({ { 0.5, 8, 76, 76 }, { 1, 16, 91, 93 } })
    local ablated = entry({ { 0.5, 10, 70, 70 }, { 1, 20, 90, 90 } }, whole)
    analysis.complete({ baseline, whole, ablated }, GOAL)

    local added = ablated.effect.added
    assert.are.same(exactly(15 / 10), ablated.effect.speed_up.overall)
    assert.are.same({ 1, 2, -4 }, { added.length, added.quality, added.seconds })
    assert.are.near(math.sqrt(2), added.quality_deviation, 1e-12)
  end)
end)

describe("the order of runs", function()
  it("lets the recipes take turns, and reverses every other round", function()
    local plan = Plan({ { name = "a", lengths = { 1, 2 } }, { name = "b", lengths = { 3 } } }, 3)
    local words = {}
    for index, job in ipairs(plan:in_order()) do
      words[index] = ("%s%d/%d"):format(job.variant.name, job.length, job.seed)
    end
    assert.are.equal("a1/0 b3/0 a2/0 a2/1 b3/1 a1/1 a1/2 b3/2 a2/2", table.concat(words, " "))
  end)
end)
