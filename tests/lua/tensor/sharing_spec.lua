-- The planner's ways of saving memory only act on large tensors, so these are 1 MiB each.
local etude = require("etude")
local suite = require("support.suite")

local ROWS, WIDTH, TENSOR_BYTES = 2048, 128, 1 << 20
local SEEDS = suite.long and 100 or suite.sanitized and 3 or 10

local function leaf(shape, scale)
  return (etude.randn(shape) * (scale or 1)):detach():requires_grad()
end

-- Two sums, in which any changed bit is all but sure to show.
local function digest(x)
  local values = x:detach():double():flatten()
  return { values:sum():item(), (values * etude.arange(#values):double():sin()):sum():item() }
end

local function run(eager, body, ...)
  collectgarbage()
  etude.configure({ device = "cpu", threads = 2, eager = eager })
  etude.seed(1)
  local before = etude.stats().tasks_run
  local digests = body(...)
  local stats = etude.stats()
  return { digests = digests, tasks = stats.tasks_run - before, arena = stats.arena_bytes }
end

-- stylua: ignore
local LAYERS = {
  function(x, p) return etude.linear(x, p.matrix) end,
  function(x, p) return etude.linear(x, p.matrix):relu() end,
  function(x, p) return etude.linear(x:gelu(), p.matrix) end,
  function(x, p)
    return x + etude.linear(etude.layer_norm(x, { weight = p.gain, bias = p.shift }), p.matrix)
  end,
  function(x, p)
    return etude.linear(etude.batch_norm(x, { training = true, bias = p.shift }):silu(), p.matrix)
  end,
  function(x, p) return etude.batch_norm(x, { training = true, weight = p.gain }):relu() end,
  function(x, p) return (x * p.gain + p.shift):tanh() * x end,
  function(x, p) return (x * 2):add_(p.shift):sin() end,
  function(x) return (x + 1):t():sigmoid():t() - x:flip(1) end,
  function(x, p)
    return etude.checkpoint(function(y) return etude.linear(y:gelu(), p.matrix):tanh() end, x)
  end,
  function(x) return etude.dropout(x:sigmoid(), 0.1):bfloat16():float() end,
}

local function random_network(seed)
  math.randomseed(seed)
  local layers, leaves = {}, {}
  for index = 1, 14 do
    local own =
      { matrix = leaf({ WIDTH, WIDTH }, 0.1), gain = leaf({ WIDTH }), shift = leaf({ WIDTH }) }
    layers[index] = {
      apply = LAYERS[math.random(#LAYERS)],
      own = own,
      branches = math.random(4) == 1,
      offset = leaf({ ROWS, WIDTH }),
    }
    for _, tensor in ipairs({ own.matrix, own.gain, own.shift, layers[index].offset }) do
      leaves[#leaves + 1] = tensor
    end
  end
  local input, labels = etude.randn({ ROWS, WIDTH }), etude.randint(0, WIDTH, { ROWS })
  etude.synchronize()

  -- Some layers start a branch that lies unread until the end.
  local function forward()
    local x, branches = input, {}
    for index, layer in ipairs(layers) do
      local normed = layer.branches and etude.layer_norm(x)
      x = layer.apply(index % 3 == 1 and x + layer.offset or x, layer.own)
      branches[#branches + 1] = normed and normed * 0.5 or nil
    end
    for _, branch in ipairs(branches) do
      x = x + branch
    end
    return etude.cross_entropy(x, labels)
  end

  local loss
  for _ = 1, 1 + seed % 2 do -- a second pass adds to the gradients
    loss = etude.scope(forward)
    -- No gradient needs a shift, so it may change first. What is made again must not see that.
    for index = 1, #layers, 2 do
      etude.no_grad(layers[index].own.shift.add_, layers[index].own.shift, 1)
    end
    loss:backward()
  end

  local digests = { digest(loss) }
  for index, tensor in ipairs(leaves) do
    digests[index + 1] = tensor.grad and digest(tensor.grad) or false
  end
  return digests
end

-- Each layer's gradient needs its input and its activation.
local function chain(depth, side, activation)
  local weights = {}
  for index = 1, depth do
    weights[index] = leaf({ side, side }, side ^ -0.5)
  end
  local input = etude.randn({ TENSOR_BYTES // 4 // side, side })
  etude.synchronize()
  etude
    .scope(function()
      local x = input
      for _, weight in ipairs(weights) do
        x = activation(etude.linear(x, weight))
      end
      return x:sum()
    end)
    :backward()
  etude.synchronize()
  return digest(weights[1].grad)
end

local function long_skip()
  local input, weight = etude.randn({ 512, 512 }), leaf({ 512, 512 }, 0.04)
  etude.synchronize()
  local loss = etude.scope(function()
    local start = etude.linear(input, weight)
    local normed = etude.layer_norm(start)
    local x = etude.linear(start, weight)
    local skip = normed * 0.5
    for _ = 1, 10 do
      x = etude.linear(x, weight):tanh()
    end
    return (x + skip):square():mean()
  end)
  loss:backward()
  return { digest(loss), digest(weight.grad) }
end

describe("a plan", function()
  it("gives the bits of eager execution, whatever it makes again or shares", function()
    local added = 0
    for seed = 1, SEEDS do
      local eager, planned = run(true, random_network, seed), run(false, random_network, seed)
      assert.are.same(eager.digests, planned.digests, "seed " .. seed)
      added = added + math.max(planned.tasks - eager.tasks, 0)
    end
    assert.is_true(added > SEEDS, "little was made again")
  end)

  it("keeps a value that rests from the moment it is made", function()
    assert.are.same(run(true, long_skip).digests, run(false, long_skip).digests)
  end)

  it("keeps one of a layer's two activations", function()
    local planned = run(false, chain, 40, 64, etude.gelu)
    assert.is_true(planned.arena < 50 * TENSOR_BYTES, planned.arena)
    assert.are.same(run(true, chain, 40, 64, etude.gelu).digests, planned.digests)
  end)

  it("keeps activations in the gradients that backward has yet to write", function()
    local planned = run(false, chain, 20, 512, etude.tanh)
    assert.is_true(planned.arena < 10 * TENSOR_BYTES, planned.arena)
    assert.are.same(run(true, chain, 20, 512, etude.tanh).digests, planned.digests)
  end)

  it("writes the gradient of the logits over them", function()
    local planned = run(false, function()
      local x, weight = etude.randn({ 1024, 16 }), leaf({ 4096, 16 })
      etude
        .scope(function()
          return etude.cross_entropy(etude.linear(x, weight), etude.arange(1024))
        end)
        :backward()
      return digest(weight.grad)
    end)
    assert.is_true(planned.arena < 24 * TENSOR_BYTES, planned.arena)
  end)
end)
