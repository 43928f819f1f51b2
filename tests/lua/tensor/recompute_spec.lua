local etude = require("etude")
local nn = etude.nn

local Block = nn.module("Block")

function Block:init(width)
  self.up, self.norm = nn.Linear(width, 4 * width), nn.BatchNorm1d(4 * width)
  self.drop, self.down = nn.Dropout(0.3), nn.Linear(8 * width, width)
  self.calls = 0
end

function Block:forward(x)
  self.calls = self.calls + 1
  local hidden = self.norm(self.up(x))
  return x + self.down(etude.cat({ self.drop(hidden:gelu()), hidden:tanh() }, 2))
end

local function call(block, x)
  return block(x)
end

local function step(through, depth, rows, between)
  etude.seed(3)
  local blocks = nn.ModuleList()
  for _ = 1, depth do
    blocks:append(Block(16))
  end
  local loss = etude.scope(function()
    local x = etude.randn({ rows, 16 })
    for _, block in ipairs(blocks) do
      x = through(block, x)
    end
    return x:square():mean()
  end)
  local seen = between and between(loss)
  loss:backward()

  local values = { calls = blocks[1].calls }
  for name, parameter in blocks:named_parameters() do
    values[name] = parameter.grad:totable()
  end
  for name, buffer in blocks:named_buffers() do
    values[name] = buffer:totable()
  end
  return values, seen
end

local function bytes_held_after_forward(loss)
  loss:item()
  collectgarbage()
  return etude.stats().pool_bytes
end

describe("etude.checkpoint", function()
  it("changes no bit of the gradients or running statistics, and runs no Lua twice", function()
    local plain = step(call, 3, 8)
    assert.are.equal(1, plain.calls)
    assert.are.same(plain, (step(etude.checkpoint, 3, 8)))
    assert.are.same(plain, (step(etude.checkpoint, 3, 8, etude.ones({}).item)))
    assert.are.same(plain, (step(function(block, x)
      return etude.checkpoint(etude.checkpoint, block, x)
    end, 3, 8)))
  end)

  it("changes no bit in mixed precision", function()
    local _ <close> = etude.autocast("bfloat16")
    assert.are.same(step(call, 2, 8), (step(etude.checkpoint, 2, 8)))
  end)

  it("holds only each block's input until backward", function()
    local input_bytes = 1024 * 16 * 4
    local _, weights = step(etude.checkpoint, 4, 2, bytes_held_after_forward)
    local _, plain = step(call, 4, 1024, bytes_held_after_forward)
    local _, held = step(etude.checkpoint, 4, 1024, bytes_held_after_forward)
    assert.is_true(plain - weights > 4 * 16 * input_bytes)
    assert.is_true(held - weights <= 5 * input_bytes)
  end)

  it("serves several results, which backward may reach one at a time", function()
    local x = etude.tensor({ 3.0 }):requires_grad()
    local square, cube = etude.checkpoint(function()
      local twice = (x * 1):add_(x)
      return twice * twice, (x * 1) * x * x
    end)
    square:backward()
    assert.are.equal(24, x.grad:item())
    cube:backward()
    assert.are.equal(24 + 27, x.grad:item())
  end)

  it("does not repeat a write to a tensor from outside", function()
    local x, visits = etude.tensor({ 3.0 }):requires_grad(), etude.zeros({ 1 })
    etude
      .checkpoint(function()
        visits:add_(1)
        return (x * 2):square()
      end)
      :backward()
    assert.are.same({ 24, 1 }, { x.grad:item(), visits:item() })
  end)

  it("refuses to compute again from an input that was overwritten", function()
    local x, shift = etude.tensor({ 3.0 }):requires_grad(), etude.ones({ 1 })
    local y = etude.checkpoint(function()
      return (x + shift):square()
    end)
    shift:add_(1)
    assert.error_matches(function()
      y:backward()
    end, "must run add again, but its float32%[1%] has since been overwritten")
  end)

  it("ends with an error inside it, and refuses a backward there", function()
    local x = etude.tensor({ 3.0 }):requires_grad()
    assert.error_matches(function()
      etude.checkpoint(function()
        x:square():backward()
      end)
    end, "backward cannot run inside the etude.checkpoint")
    x:square():backward()
    assert.are.equal(6, x.grad:item())
  end)
end)
