local command = require("support.command")
local etude = require("etude")

describe("plans", function()
  before_each(function()
    etude.configure({ device = "cpu", eager = false })
  end)

  it("take scalars, offsets and random keys as inputs", function()
    local x = etude.arange(100.0)
    etude.synchronize()
    local before = etude.stats().plans_built
    for first = 1, 50 do
      local _ <close> = etude.scope()
      local y = x:narrow(1, first, 2):sum() * first + etude.rand({}):floor()
      assert.are.equal((2 * first - 1) * first, y:item())
    end
    assert.are.equal(before + 1, etude.stats().plans_built)
  end)

  it("are kept in bounded number, the most recent first", function()
    for size = 1, 600 do
      assert.are.equal(size, etude.ones({ size }):sum():item())
      assert.are.equal(0, etude.zeros({}):item())
    end
    assert.are.equal(601, etude.stats().plans_built)
    assert.are.equal(256, etude.stats().plans_cached)
  end)

  it("let a steady step take no device memory", function()
    local weight = etude.randn({ 32, 32 }):requires_grad()
    local function step()
      local _ <close> = etude.scope()
      local loss = etude.linear(etude.randn({ 8, 32 }), weight):relu():mean()
      loss:backward()
      etude.no_grad(weight.sub_, weight, weight.grad * 0.1)
      weight.grad = nil
      loss:item()
      collectgarbage() -- weight.grad gave a handle that no scope owns
    end
    step()
    step()
    local before = etude.stats()
    for _ = 1, 50 do
      step()
    end
    assert.are.equal(before.device_allocations, etude.stats().device_allocations)
    assert.are.equal(before.plans_built, etude.stats().plans_built)
  end)

  it("give way to one launch for each call under ETUDE_EAGER=1", function()
    local source = [[
      local etude = require("etude")
      local y = etude.ones({ 4 }) * 2 + 1
      print(etude.info().eager, etude.stats().launches, y:sum():item())
    ]]
    for value, expected in pairs({ ["1"] = "true\t3\t12.0\n", ["0"] = "false\t0\t12.0\n" }) do
      local _, output, complaints = command.run_source(source, { env = { ETUDE_EAGER = value } })
      assert.are.equal(expected, output, complaints)
    end
  end)
end)
