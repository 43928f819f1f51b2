local etude = require("etude")

local function assert_expired(x)
  assert.error_matches(function()
    return x + 1
  end, "this tensor was a temporary.*:keep%(%)")
end

describe("a scope", function()
  it("ends its temporaries, but not what it returns or keeps", function()
    local temporary, kept
    local returned = etude.scope(function(x)
      temporary = x + 1
      kept = (temporary * 2):keep()
      return temporary * 3
    end, etude.tensor(1))
    assert_expired(temporary)
    assert.are.same({ 4, 6 }, { kept:item(), returned:item() })
  end)

  it("finds results in nested tables, in keys and past cycles", function()
    local result = etude.scope(function()
      local outer = { inner = { { etude.tensor(5) } }, keyed = { [etude.tensor(6)] = true } }
      outer.inner.outer = outer
      return outer
    end)
    assert.are.equal(5, result.inner[1][1]:item())
    assert.are.equal(6, next(result.keyed):item())
  end)

  it("takes over what an inner scope returns", function()
    local passed, from_outside
    etude.scope(function()
      from_outside = etude.tensor(1)
      passed = etude.scope(function()
        return from_outside + 1, from_outside
      end)
      assert.are.same({ 1, 2 }, { from_outside:item(), passed:item() })
    end)
    assert_expired(passed)
    assert_expired(from_outside)
  end)

  it("keeps the storage of a view that it returns", function()
    local row = etude.scope(function()
      return (etude.arange(6) * 2):reshape(2, 3)[2]
    end)
    assert.are.same({ 6, 8, 10 }, row:totable())
  end)

  it("ends at an error, and leaves later tensors alone", function()
    local temporary
    assert.error_matches(function()
      etude.scope(etude.scope, function()
        temporary = etude.ones({ 2 })
        error("on purpose")
      end)
    end, "on purpose")
    local later = etude.ones({ 2 })
    etude.scope(function() end)
    assert_expired(temporary)
    assert.are.same({ 1, 1 }, later:totable())
  end)

  it("ends with its <close> variable", function()
    local temporary
    do
      local _ <close> = etude.scope()
      temporary = etude.ones({ 2 })
    end
    assert_expired(temporary)
  end)

  it("is opened by the outermost module call alone", function()
    local Leaky = etude.nn.module("Leaky")
    local temporary
    function Leaky:forward(x)
      temporary = x + 1
      return x
    end
    local Outer = etude.nn.module("Outer")
    function Outer:forward(x)
      return Leaky()(x) + temporary
    end
    assert.are.equal(3, Outer()(etude.tensor(1)):item())
    assert_expired(temporary)
  end)

  it("never computes a temporary that nothing reads", function()
    etude.synchronize()
    local before = etude.stats().tasks_run
    etude.scope(function()
      etude.randn({ 100 }):exp():sum()
    end)
    etude.synchronize()
    assert.are.equal(before, etude.stats().tasks_run)
  end)
end)

describe("a tensor in a <close> variable", function()
  it("gives its memory back at once", function()
    collectgarbage()
    etude.synchronize()
    local before = etude.stats().pool_bytes
    local escaped
    do
      local x <close> = etude.ones({ 1024 })
      escaped = x
      etude.synchronize()
      assert.are.equal(before + 4096, etude.stats().pool_bytes)
    end
    assert.are.equal(before, etude.stats().pool_bytes)
    assert.error_matches(function()
      escaped:sum()
    end, "has been closed")
  end)
end)
