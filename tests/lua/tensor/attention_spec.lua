-- Attention at sizes that take several tiles. The table of operators has the small ones.
local etude = require("etude")

-- The formula, by other operators. Given one seed, their dropout draws the same mask.
local function by_formula(query, key, value, options)
  local queries, keys = query:size(3), key:size(3)
  local back = etude.arange(queries):unsqueeze(2) + (keys - queries) - etude.arange(keys)
  local scores = query:matmul(key:transpose(3, 4)) / math.sqrt(query:size(4))
  local seen = etude.ones_like(scores)
  if options.alibi then
    scores = scores - options.alibi:reshape({ -1, 1, 1 }) * back:abs()
  end
  if options.causal then
    seen = seen * back:ge(0)
  end
  if options.mask then
    seen = seen * options.mask:reshape({ -1, 1, 1, keys })
  end
  local weights = scores:masked_fill(seen:eq(0), -1e30):softmax(-1) * seen
  return etude.dropout(weights, options.dropout or 0):matmul(value)
end

-- The result and the three gradients. The operands lie as a model's do, with their heads together.
local function results(attend, size, options, dtype)
  local batch, heads, queries, keys, width = table.unpack(size)
  etude.seed(1)
  local function draw(positions)
    local x = etude.randn({ batch, positions, heads, width }):transpose(2, 3)
    return x:to("bfloat16"):to(dtype or "float32")
  end
  local query, key, value, dy = draw(queries), draw(keys), draw(keys), draw(queries)
  local y = attend(query:requires_grad(), key:requires_grad(), value:requires_grad(), options)
  y:backward(dy)
  return { y:detach():float(), query.grad:float(), key.grad:float(), value.grad:float() }
end

local function assert_close(expected, actual, tolerance, where)
  for part, name in ipairs({ "y", "dquery", "dkey", "dvalue" }) do
    local gap = ((expected[part] - actual[part]):abs() / (1 + expected[part]:abs())):max():item()
    assert(gap <= tolerance, ("%s is off by %s for %s"):format(name, gap, where))
  end
end

-- The first sample has padding at its end, and the second at its start and in places after it.
local function mask_for(size)
  local keys = size[4]
  local places = etude.arange(keys)
  return etude.stack({ places:lt(keys * 2 // 3), places:ge(keys // 2) * (places % 5):ne(0) }, 1)
end

local function assert_follows_formula(size, dtype, tolerance)
  local _ <close> = etude.scope()
  local mask, alibi = mask_for(size), etude.alibi_slopes(size[2])
  for number, options in ipairs({
    {},
    { causal = true },
    { mask = mask, alibi = alibi },
    { causal = true, mask = mask, alibi = alibi, dropout = 0.25 },
  }) do
    local where = ("%s with options %d"):format(table.concat(size, "x"), number)
    local expected = results(by_formula, size, options)
    assert_close(expected, results(etude.attention, size, options, dtype), tolerance, where)
  end
end

-- { batch, heads, queries, keys, width }
local SIZES = {
  { 2, 2, 131, 131, 32 },
  { 2, 1, 70, 203, 71 },
  { 2, 3, 110, 33, 5 },
  { 2, 2, 1, 150, 64 },
  { 2, 1, 3, 77, 83 },
}

describe("attention", function()
  local machine = etude.info()

  before_each(function()
    etude.configure({ device = "cpu", instruction_set = machine.instruction_sets[1], threads = 1 })
  end)

  teardown(function()
    etude.configure({ instruction_set = machine.instruction_set, threads = machine.threads })
  end)

  for _, set in ipairs({ "wide", table.unpack(machine.instruction_sets) }) do
    if set ~= "wide" or pcall(etude.configure, { device = "cpu", instruction_set = set }) then
      it("and its gradients follow the formula on " .. set, function()
        etude.configure({ instruction_set = set })
        for _, size in ipairs(SIZES) do
          assert_follows_formula(size, "float32", 2e-5)
        end
      end)
    end
  end

  it("follows it in 16 bits", function()
    for _, size in ipairs({ SIZES[2], SIZES[5] }) do
      assert_follows_formula(size, "bfloat16", 2e-2)
      assert_follows_formula(size, "float16", 3e-3)
    end
  end)

  it("drops the same weights on the reference", function()
    etude.configure({ device = "reference" })
    assert_follows_formula({ 2, 2, 6, 9, 67 }, "float32", 2e-5)
  end)

  it("gives the same bits however many threads share one head", function()
    local function on_threads(threads)
      etude.configure({ threads = threads })
      local _ <close> = etude.scope()
      local options = { causal = true, dropout = 0.1 }
      return etude.stack(results(etude.attention, { 1, 1, 210, 210, 24 }, options), 1):totable()
    end
    local alone = on_threads(1)
    assert.are.same(alone, on_threads(2))
    assert.are.same(alone, on_threads(5))
  end)

  it("gives zeros, and no gradient, where a query sees no key", function()
    for _, queries in ipairs({ 1, 20 }) do
      local options = { mask = etude.zeros({ 1, 20 }) }
      for _, result in ipairs(results(etude.attention, { 1, 2, queries, 20, 4 }, options)) do
        assert.are.equal(0, result:abs():sum():item())
      end
    end
  end)

  it("gives zeros when it drops everything, and drops nothing outside training", function()
    local x = etude.randn({ 1, 1, 9, 4 })
    assert.are.equal(0, etude.attention(x, x, x, { dropout = 1 }):abs():sum():item())
    local evaluated = etude.attention(x, x, x, { dropout = 0.5, training = false })
    assert.are.same(etude.attention(x, x, x):totable(), evaluated:totable())
  end)

  it("picks the best key among huge scores, and passes NaN on", function()
    local key = etude.arange(200):float():reshape({ 1, 1, 200, 1 })
    for _, queries in ipairs({ 1, 20 }) do
      local query = etude.ones({ 1, 1, queries, 1 })
      assert.are.equal(199, etude.attention(query * 1e20, key, key):mean():item())
      assert.are.equal(0, etude.attention(query * -1e20, key + 1, key):mean():item())
      local broken = key:masked_fill(key:eq(7), 0 / 0)
      assert.are.equal(queries, etude.attention(query, broken, key):isnan():sum():item())
    end
  end)

  it("needs memory in proportion to the length", function()
    local function bytes_for(length, dtype)
      etude.configure({ threads = 1 })
      local _ <close> = etude.scope()
      local options = { causal = true, dropout = 0.1, alibi = etude.alibi_slopes(1) }
      local _ = results(etude.attention, { 1, 1, length, length, 8 }, options, dtype)
      etude.synchronize()
      return etude.stats().arena_bytes + etude.stats().pool_bytes
    end
    -- The scores alone would take 64 MiB in float32.
    assert.is_true(bytes_for(4096, "float32") < 6 << 20)
    assert.is_true(bytes_for(4096, "bfloat16") < 6 << 20)
  end)

  it("lies so that its heads are joined without a copy", function()
    local x = etude.randn({ 2, 3, 5, 4 })
    assert.is_true(etude.attention(x, x, x):transpose(2, 3):is_contiguous())
  end)

  it("computes in the type of autocast", function()
    local x = etude.randn({ 1, 1, 2, 4 })
    assert.are.equal("bfloat16", etude.autocast("bfloat16", etude.attention, x, x, x):dtype())
  end)

  it("names what is wrong with its arguments", function()
    local x, narrow = etude.zeros({ 2, 3, 5, 4 }), etude.zeros({ 2, 3, 5, 2 })
    for message, arguments in pairs({
      ["[batch, heads, positions, width], but the query is float32[3, 5, 4]"] = { x[1], x, x },
      ["only the positions may differ"] = { x, narrow, narrow },
      ["the value is float32[2, 3, 5, 2]"] = { x, x, narrow },
      ["here [2, 5], but is float32[5, 5]"] = { x, x, x, { mask = etude.ones({ 5, 5 }) } },
      ["alibi"] = { x, x, x, { alibi = etude.alibi_slopes(2) } },
      ["slopes get no gradient"] = { x, x, x, { alibi = etude.ones({ 3 }):requires_grad() } },
      ["dropout must be from 0 to 1"] = { x, x, x, { dropout = 1.5 } },
      ["the scale must be finite"] = { x, x, x, { scale = math.huge } },
      ["did you mean 'causal'"] = { x, x, x, { casual = true } },
    }) do
      local _, failure = pcall(etude.attention, table.unpack(arguments))
      assert.matches(message, tostring(failure), 1, true)
    end
  end)
end)

describe("alibi_slopes", function()
  it("follows the paper's series, and then fills its gaps", function()
    local slopes = etude.alibi_slopes(12):totable()
    for head, exponent in ipairs({ 1, 2, 3, 4, 5, 6, 7, 8, 0.5, 1.5, 2.5, 3.5 }) do
      assert.near(2 ^ -exponent, slopes[head], 1e-7)
    end
    assert.are.same({ 2 ^ -8 }, etude.alibi_slopes(1):totable())
  end)
end)
