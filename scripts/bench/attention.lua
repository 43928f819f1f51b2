---etude run attention.lua PASS B H T S D CAUSAL DROPOUT: prints the least seconds of processor time
---that attention takes, "forward" or with its gradient ("both"). attention.py runs it.
local etude = require("etude")

local SECONDS, LEAST_ROUND_SECONDS = 0.3, 2e-3

local pass = arg[1]
local batch, heads, queries, keys, width = table.unpack(arg, 2, 6)
local options = { causal = arg[7] == "1", dropout = tonumber(arg[8]) }

---@param positions string
---@return etude.Tensor
local function draw(positions)
  local shape = { tonumber(batch), tonumber(positions), tonumber(heads), tonumber(width) }
  return etude.randn(shape):transpose(2, 3)
end

local dy, operands = draw(queries), { draw(queries), draw(keys), draw(keys) }

local function step()
  local _ <close> = etude.scope()
  local y = etude.attention(operands[1], operands[2], operands[3], options)
  if pass == "both" then
    y:backward(dy)
  end
  etude.synchronize()
  for _, operand in ipairs(operands) do
    operand.grad = nil
  end
end

for _, operand in ipairs(operands) do
  operand:requires_grad(pass == "both")
end
local least, began = math.huge, os.clock()
while os.clock() - began < SECONDS do
  local steps, start = 0, os.clock()
  repeat
    step()
    steps = steps + 1
  until os.clock() - start >= LEAST_ROUND_SECONDS
  least = math.min(least, (os.clock() - start) / steps)
end
print(least)
