-- The table of operators: a new operator is one new row in a file of this folder. A row has
--   [1]     the names of the public functions that it covers
--   [2]     a Lua expression of the inputs a, b, c, d, e
--   torch   the same in Python, if the text with dots for colons and torch for etude will not do;
--           false if PyTorch has no such thing
--   shapes  the cases, each a list of one shape for each input
--   values  for each input, a kind from inputs.lua, or an integer n for labels from 0 to below n
--   types   the types that it takes besides float32 and float64
--   smooth  false if finite differences cannot find its gradient
local rows = {}

local FILES = { "elementwise", "shapes", "layers", "attention", "norms", "composed" }

for _, file in ipairs(FILES) do
  for _, row in ipairs(require("lua.tensor.operators." .. file)) do
    rows[#rows + 1] = row
  end
end

return rows
