-- Attention. See rows.lua.
local HALVES = require("lua.tensor.operators.common").HALVES

-- The query, key, value and mask for each { batch, heads, queries, keys, width }.
local function cases(sizes)
  local all = {}
  for number, size in ipairs(sizes) do
    local batch, heads, queries, keys, width = table.unpack(size)
    local key = { batch, heads, keys, width }
    all[number] = { { batch, heads, queries, width }, key, key, { batch, keys } }
  end
  return all
end

local SHAPES = cases({ { 2, 3, 5, 5, 3 }, { 2, 1, 1, 19, 9 }, { 1, 2, 7, 4, 2 } })
local EMPTY = cases({ { 0, 2, 3, 3, 4 }, { 1, 2, 0, 3, 4 }, { 1, 2, 3, 0, 4 } })
local VALUES = { "real", "real", "real", "bool" }

local SDPA = "F.scaled_dot_product_attention"
-- How many steps before each query each key lies.
local BACK =
  "(torch.arange(b.size(2) - a.size(2), b.size(2))[:, None] - torch.arange(b.size(2))[None])"

-- stylua: ignore
return {
  { "attention", "etude.attention(a, b, c)", torch = SDPA .. "(a, b, c)", shapes = SHAPES,
    values = VALUES, types = HALVES },
  { "attention", "etude.attention(a, b, c, { mask = d })", torch = false, shapes = EMPTY,
    values = VALUES },
  { "attention", "etude.attention(a, b, c, { causal = true, mask = d, scale = 0.75 })",
    torch = ("%s(a, b, c, (%s >= 0) & d[:, None, None], scale=0.75)"):format(SDPA, BACK),
    shapes = SHAPES, values = VALUES, types = HALVES },
  -- The slopes of two heads are 1/16 and 1/256, and a third head's is 1/4.
  { "attention alibi_slopes", "etude.attention(a, b, c, { alibi = etude.alibi_slopes(3) })",
    torch = ("%s(a, b, c, (%s.abs() / -torch.tensor([16, 256, 4])[:, None, None]).to(a.dtype))")
      :format(SDPA, BACK),
    shapes = cases({ { 2, 3, 5, 7, 3 }, { 1, 3, 1, 9, 2 } }), values = VALUES, types = HALVES },
  { "attention", "etude.attention(a, b, c, { causal = true, dropout = 0.3 })", torch = false,
    shapes = SHAPES, values = VALUES },
}
