local etude = require("etude")

local function leaf(values)
  return etude.tensor(values, "float32"):requires_grad()
end

describe("backward", function()
  it("finds what it needs after other plans have used the arena", function()
    local x = leaf({ 1, 2, 3 })
    local loss = etude.scope(function()
      return (x * 2):square():sum()
    end)
    assert.are.equal(56, loss:item())
    etude
      .scope(function()
        return etude.randn({ 3 }):exp():sum():unsqueeze(1):softmax(1)
      end)
      :item()
    loss:backward()
    assert.are.same({ 8, 16, 24 }, x.grad:totable())
  end)

  it("frees its graph, and leaves held tensors their values", function()
    local x = etude.zeros({ 1024 }):requires_grad()
    local loss = etude.scope(function()
      return x:exp():sum()
    end)
    collectgarbage()
    etude.synchronize()
    local pinned = etude.stats().pool_bytes
    loss:backward()
    x.grad = nil
    assert.are.equal(1024, loss:item())
    assert.are.equal(pinned - 4096, etude.stats().pool_bytes)
    assert.error_matches(function()
      loss:backward()
    end, "an earlier backward has freed the graph")
  end)

  it("adds up over paths and over calls, in gradients that share nothing", function()
    local x, y = leaf({ 3 }), leaf({ 5 })
    etude.add(x, y):backward()
    etude.mul(x, x):backward()
    assert.are.same({ 7, 1 }, { x.grad:item(), y.grad:item() })
  end)

  it("gives a leaf a gradient of the type that it has now", function()
    local x = leaf({ 1, 2 })
    local loss = (x * 3):sum()
    x:to_("float64")
    loss:backward()
    assert.are.equal("float64[2]", x.grad:describe())
    assert.are.same({ 3, 3 }, x.grad:totable())
  end)

  it("gives gradients that change type only together with their leaf", function()
    local x = leaf({ 1, 2 })
    x:sum():backward()
    assert.error_matches(function()
      x.grad:to_("float16")
    end, "the gradient follows")
    assert.are.equal("float16", x:to_("float16").grad:dtype())
  end)

  it("stops at detach and at no_grad", function()
    local x = leaf({ 3 })
    local constant = etude.no_grad(etude.mul, x, x)
    assert.is_false(constant:needs_grad())
    etude.mul(x * x:detach(), constant):backward()
    assert.are.equal(27, x.grad:item())
    assert.error_matches(function()
      constant:backward()
    end, "computed under no_grad")
  end)

  it("is switched on again after an error under no_grad", function()
    assert.error_matches(function()
      etude.no_grad(error, "on purpose")
    end, "on purpose")
    assert.is_true(etude.is_grad_enabled())
    assert.is_true(etude.no_grad(etude.enable_grad, etude.is_grad_enabled))
  end)

  it("sums the gradients of slices in one tensor, unless that is another's gradient too", function()
    local x, other = leaf({ 0, 0, 0, 0 }), leaf({ 0, 0, 0, 0 })
    local y, z = x * 1, other * 1
    local slices = y:narrow(1, 1, 2):sum() + 2 * y:narrow(1, 2, 2):sum() + 4 * y[4]
    local loss = slices + ((y + z) * etude.tensor({ 10.0, 20.0, 30.0, 40.0 })):sum()
    loss:backward()
    assert.are.same({ 11, 23, 32, 44 }, x.grad:totable())
    assert.are.same({ 10, 20, 30, 40 }, other.grad:totable())
  end)

  it("runs a very long graph in parts", function()
    local x = leaf({ 1 })
    local y = x
    for _ = 1, 20000 do
      y = -y
    end
    etude.synchronize()
    local before = etude.stats().tasks_run
    y:backward()
    assert.is_true(etude.stats().tasks_run - before > 10000)
    assert.are.equal(1, x.grad:item())
  end)

  it("walks a chain of 100,000 nodes, and frees one that it never walks", function()
    local x = leaf({ 0 })
    local function chain()
      local y = x
      for _ = 1, 50000 do
        y = y:view(1) + x
      end
      return y
    end
    etude.scope(chain):backward()
    assert.are.equal(50001, x.grad:item())

    local unused <close> = etude.scope(chain)
    assert.are.equal(0, unused:item())
  end)
end)

describe("mse_loss with the reduction sum", function()
  it("adds the squares up, and has twice the errors as its gradient", function()
    local x = etude.nn.Parameter(etude.tensor({ 1.0, 2.0, 6.0 }))
    local loss = etude.mse_loss(x, etude.tensor({ 2.0, 2.0, 3.0 }), { reduction = "sum" })
    loss:backward()
    assert.are.same({ 10, { -2, 0, 6 } }, { loss:item(), x.grad:totable() })
  end)
end)

describe("leaky_relu with a slope that is learned", function()
  it("gives the slope the weighted sum of the negative inputs", function()
    local x = etude.nn.Parameter(etude.tensor({ -3.0, 2.0, -1.0 }))
    local slope = etude.nn.Parameter(etude.tensor({ 0.25 }))
    local weighted = etude.leaky_relu(x, { negative_slope = slope })
      * etude.tensor({ 1.0, 5.0, 2.0 })
    weighted:sum():backward()
    assert.are.same({ { -5 }, { 0.25, 5, 0.5 } }, { slope.grad:totable(), x.grad:totable() })
  end)
end)
