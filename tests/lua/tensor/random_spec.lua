local etude = require("etude")
local native = require("etude.native")

local function draw()
  return etude.rand({ 8 }):totable()
end

local function mask(stream)
  return etude.dropout(etude.ones({ 64 }), 0.5, { stream = stream }):totable()
end

describe("random tensors", function()
  before_each(function()
    etude.seed(7)
  end)

  it("follow from the seed, and differ from call to call", function()
    local first, second = draw(), draw()
    assert.are_not.same(first, second)
    etude.seed(7)
    assert.are.same({ first, second }, { draw(), draw() })
    etude.seed(8)
    assert.are_not.same(first, draw())
  end)

  it("in a place depend on it alone, and use up nothing outside it", function()
    local inside, outside = native.with_random_place(1, draw), draw()
    assert.are.same(inside, native.with_random_place(1, draw))
    assert.are_not.same(inside, native.with_random_place(2, draw))
    etude.seed(7)
    assert.are.same(outside, draw())
  end)

  it("of one stream do not depend on the calls of another", function()
    local alone = native.with_random_place(1, mask, 5)
    native.with_random_place(1, function()
      assert.are_not.same(alone, mask(6))
      assert.are.same(alone, mask(5))
      assert.are_not.same(alone, mask(5))
    end)
  end)

  it("do not depend on the order in memory", function()
    local images = etude.ones({ 2, 3, 4, 5 })
    local expected = etude.dropout(images, 0.5):totable()
    etude.seed(7)
    assert.are.same(expected, etude.dropout(images:contiguous("channels_last"), 0.5):totable())
  end)

  it("have the mean and the variance of their distribution", function()
    local shape = { 100000 }
    for x, moments in pairs({
      [etude.rand(shape)] = { 0.5, 1 / 12 },
      [etude.randn(shape)] = { 0, 1 },
      [etude.randint(-1, 2, shape)] = { 0, 2 / 3 },
      [etude.zeros(shape):uniform_(2, 4)] = { 3, 1 / 3 },
      [etude.zeros(shape):normal_(2, 0.5)] = { 2, 0.25 },
      [etude.dropout(etude.ones(shape), 0.2)] = { 1, 0.25 },
    }) do
      assert.near(moments[1], x:mean():item(), 0.015)
      assert.near(moments[2], x:var():item(), 0.02)
    end
  end)

  it("stay below 1 in 16 bits too", function()
    for _, dtype in ipairs({ "bfloat16", "float16" }) do
      assert.is_true(etude.rand({ 100000 }, dtype):max():item() < 1)
    end
  end)

  it("include permutations, which hold each position once", function()
    local order, sorted = etude.randperm(100):totable(), etude.arange(100):totable()
    assert.are_not.same(sorted, order)
    table.sort(order)
    assert.are.same(sorted, order)
  end)
end)
