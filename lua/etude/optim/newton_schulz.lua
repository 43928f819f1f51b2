---Brings the singular values of matrices near 1, by products alone.
local functions = require("etude.native").functions

---Each step multiplies a rounding error in the Gram matrix by the first coefficient squared. Up to
---this factor, float32's stays far too small to grow out of bounds as a negative eigenvalue.
local GREATEST_GROWTH = 3e5

---A step on the Gram matrix takes four square products, and a plain one a square and two oblong.
local LEAST_ASPECT = 1.5

---@class etude.optim.Iteration
---@field ns_coefficients number[]
---@field ns_steps integer
---@field eps number

---How many steps may be taken on the Gram matrix before it is computed anew.
---@param x etude.Tensor
---@param slope number
---@return number
local function steps_at_once(x, slope)
  local short, long = math.min(x:size(2), x:size(3)), math.max(x:size(2), x:size(3))
  if x:dtype() == "bfloat16" or long <= LEAST_ASPECT * short then
    return 1
  end
  return math.max(1, math.log(GREATEST_GROWTH) // math.log(math.max(slope * slope, 2)))
end

---a + b G + c G G, rounded to G's type once.
---@param gram etude.Tensor
---@param coefficients number[]
---@return etude.Tensor
local function polynomial(gram, coefficients)
  local a, b, c = table.unpack(coefficients)
  local wide = gram:dtype() == "float64" and "float64" or "float32"
  local identity = functions.arange(gram:size(2)):one_hot(gram:size(2), wide)
  local sum = gram:matmul(gram):to(wide) * c + gram:to(wide) * b + identity * a
  return sum:to(gram:dtype())
end

---A step multiplies x by a polynomial of its Gram matrix. These commute, so those of several steps
---can be multiplied with each other first, on the short side.
---@param x etude.Tensor
---@param coefficients number[]
---@param steps number
---@return etude.Tensor
local function advance(x, coefficients, steps)
  local is_tall, flipped = x:size(2) > x:size(3), x:transpose(2, 3)
  local gram = is_tall and flipped:matmul(x) or x:matmul(flipped)
  local factor = polynomial(gram, coefficients)
  local product = factor
  for _ = 2, steps do
    gram = factor:matmul(gram):matmul(factor)
    factor = polynomial(gram, coefficients)
    product = factor:matmul(product)
  end
  return is_tall and x:matmul(product:transpose(2, 3)) or product:matmul(x)
end

---@param matrices etude.Tensor Shape (count, rows, columns).
---@param iteration etude.optim.Iteration
---@param dtype etude.Dtype Of the products, and of the result.
---@return etude.Tensor
return function(matrices, iteration, dtype)
  local norms = matrices:norm({ 2, 3 }, { keepdim = true }):maximum(iteration.eps)
  local x = (matrices / norms):to(dtype)
  local stride = steps_at_once(x, iteration.ns_coefficients[1])
  for done = 0, iteration.ns_steps - 1, stride do
    x = advance(x, iteration.ns_coefficients, math.min(stride, iteration.ns_steps - done))
  end
  return x
end
