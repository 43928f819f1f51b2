local etude = require("etude")

local function leaf(values)
  return etude.tensor(values, "float32"):requires_grad()
end

describe("a write in place", function()
  it("shows in every view, but not in what was computed before it", function()
    local x = etude.arange(4):reshape(2, 2)
    local column, before = x:t()[1], x * 10
    x[2] = 7
    assert.are.same({ 0, 7 }, column:totable())
    assert.are.same({ { 0, 10 }, { 20, 30 } }, before:totable())
  end)

  it("reads an overlapping source before it writes", function()
    local x = etude.arange(5.0)
    x:narrow(1, 2, 4):add_(x:narrow(1, 1, 4))
    assert.are.same({ 0, 1, 3, 5, 7 }, x:totable())
    local square = etude.arange(4):reshape(2, 2)
    assert.are.same({ { 0, 2 }, { 1, 3 } }, square:copy_(square:t()):totable())
  end)

  it("is refused where it would lose values or gradients", function()
    local x = leaf({ 1, 2 })
    for pattern, target in pairs({
      ["only inside etude.no_grad"] = x,
      ["requires a gradient"] = x:view(2, 1),
      ["into part of a tensor"] = (x * 2)[1],
      ["an expanded tensor"] = etude.ones({ 1 }):expand(2),
      ["cannot be stored in place in int64"] = etude.arange(2),
    }) do
      assert.error_matches(function()
        target:add_(0.5)
      end, pattern)
    end
  end)

  it("stops a backward that needs the old value, before any gradient changes", function()
    local x, other = leaf({ 1, 2 }), leaf({ 3 })
    local factor = etude.tensor({ 3.0, 4.0 })
    local loss = (x * factor):sum() + other:sum()
    factor[1] = 0
    assert.error_matches(function()
      loss:backward()
    end, "gradient of mul needs a float32%[2%] that has since been overwritten")
    assert.is_nil(other.grad)
  end)

  it("does not stop a backward that has no need of the old value", function()
    local x, shift = leaf({ 1, 2 }), etude.ones({ 2 })
    local loss = (x + shift):sum()
    shift:zero_()
    loss:backward()
    assert.are.same({ 1, 1 }, x.grad:totable())
  end)

  it("with a gradient makes older views stale for reading, writing and backward", function()
    local x = leaf({ 2 })
    local y = x * 1
    local view = y:view(1, 1)
    y:mul_(3)
    for _, use in ipairs({ view.sum, view.zero_, view.backward }) do
      assert.error_matches(function()
        use(view)
      end, "overwritten through another view")
    end
    y:view(1, 1):backward()
    assert.are.same({ 3 }, x.grad:totable())
  end)

  it("is refused through a constant view of what has since gained a gradient", function()
    local total = etude.zeros({ 2 })
    local first = total[1]
    total:add_(leaf({ 1, 2 }))
    assert.error_matches(function()
      first:mul_(2)
    end, "overwritten through another view")
  end)
end)
