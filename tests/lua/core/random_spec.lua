local etude = require("etude")
local native = require("etude.native")
local random = etude.random

local DRAWS = 10000

describe("etude.random", function()
  local function beta_variance(a, b)
    return a * b / ((a + b) ^ 2 * (a + b + 1))
  end

  for _, case in ipairs({
    { "uniform", {}, mean = 0.5, variance = 1 / 12, low = 0, high = 1 },
    { "uniform", { -2, 4 }, mean = 1, variance = 3, low = -2, high = 4 },
    { "normal", {}, mean = 0, variance = 1 },
    { "normal", { 5, 2 }, mean = 5, variance = 4 },
    { "integer", { -1, 4 }, mean = 1.5, variance = 35 / 12, low = -1, high = 4 },
    { "integer", { 0, 3 << 61 }, mean = 3 * 2 ^ 60, variance = 9 * 2 ^ 122 / 12, low = 0 },
    { "beta", { 1, 1 }, mean = 0.5, variance = 1 / 12, low = 0, high = 1 },
    { "beta", { 0.2, 0.2 }, mean = 0.5, variance = beta_variance(0.2, 0.2), low = 0, high = 1 },
    { "beta", { 2, 6 }, mean = 0.25, variance = beta_variance(2, 6), low = 0, high = 1 },
    { "beta", { 1e-4, 1e-4 }, mean = 0.5, variance = 0.25, low = 0, high = 1 },
  }) do
    it(("%s(%s) has its moments"):format(case[1], table.concat(case[2], ", ")), function()
      etude.seed(1)
      local sum, squares, least, most = 0, 0, math.huge, -math.huge
      for _ = 1, DRAWS do
        local value = random[case[1]](table.unpack(case[2]))
        sum, squares = sum + (value - case.mean), squares + (value - case.mean) ^ 2
        least, most = math.min(least, value), math.max(most, value)
      end
      assert.is_near(0, sum / DRAWS, 4 * math.sqrt(case.variance / DRAWS))
      assert.is_near(1, squares / DRAWS / case.variance, 0.06)
      assert.is_true(least >= (case.low or -math.huge) and most <= (case.high or math.huge))
    end)
  end

  it("repeats under one seed, and math.random with it", function()
    local function drawn(seed)
      etude.seed(seed)
      return { random.uniform(), random.beta(2, 2), math.random(), etude.rand({}):item() }
    end
    local first, again, other = drawn(3), drawn(3), drawn(4)
    assert.are.same(first, again)
    for index = 1, #first do
      assert.are_not.equal(first[index], other[index])
    end
  end)

  it("draws at a place what it would have without earlier draws", function()
    local first = native.with_random_place(7, random.normal)
    random.normal()
    assert.are.equal(first, native.with_random_place(7, random.normal))
    assert.are_not.equal(first, native.with_random_place(8, random.normal))
  end)

  it("uses one key for a draw, however many tries that takes", function()
    etude.seed(0)
    random.beta(0.1, 0.1)
    local after_beta = random.uniform()
    etude.seed(0)
    random.uniform()
    assert.are.equal(after_beta, random.uniform())
  end)

  it("takes whole floats as integers", function()
    assert.are.equal("integer", math.type(random.integer(1, 10 / 2)))
  end)

  it("refuses what has no distribution", function()
    for message, call in pairs({
      ["in rising order"] = { random.integer, 2, 1 },
      ["less than 2^63 apart"] = { random.integer, math.mininteger, math.maxinteger },
      ["high must be an integer"] = { random.integer, 1, 2.5 },
      ["a must be a number, above"] = { random.beta, 0, 1 },
      ["std must be a number, at least 0"] = { random.normal, 0, -1 },
      ["low must be a number, but is a table"] = { random.uniform, { 3 } },
      ["the seed must be an integer"] = { etude.seed, 0.5 },
    }) do
      assert.matches(message, select(2, pcall(table.unpack(call))), 1, true)
    end
  end)
end)
