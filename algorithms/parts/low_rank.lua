---Splits a matrix into two thin factors, by products alone. No value is read, so the work runs on
---any device, and not at all if nobody keeps the factors.
local etude = require("etude")

local SUBSPACE_STEPS = 12

---Added to the eigenvalues, whose norm is 1, so that the basis of a matrix with less than the
---wanted rank is still whole. Two factors of zeros would never get a gradient.
local SHIFT = 1e-6

---Odd polynomials, to be applied to the singular values so many times. The first lifts those as
---small as SHIFT to between 0.6 and 1.3 (Jordan et al., 2024), and the second takes those to 1.
local LIFT = { 3.4445, -4.7750, 2.0315, steps = 12 }
local POLISH = { 15 / 8, -10 / 8, 3 / 8, steps = 3 }

---@param matrix etude.Tensor
---@return etude.Tensor
local function normalized(matrix)
  local norm = matrix:norm()
  return matrix / norm:masked_fill(norm:eq(0), 1)
end

---Newton-Schulz steps, which leave the span of the columns as it is.
---@param columns etude.Tensor
---@param polynomial table
---@return etude.Tensor
local function orthogonalize(columns, polynomial)
  local linear, cubic, quintic = table.unpack(polynomial)
  for _ = 1, polynomial.steps do
    local gram = columns:t():matmul(columns)
    columns = columns * linear + columns:matmul(gram * cubic + gram:matmul(gram) * quintic)
  end
  return columns
end

---Orthonormal columns that span the leading left singular vectors, by subspace iteration.
---@param matrix etude.Tensor
---@param rank integer
---@return etude.Tensor
local function leading_basis(matrix, rank)
  local gram = normalized(matrix:matmul(matrix:t()))
  local basis = etude.randn({ #matrix, rank })
  for _ = 1, SUBSPACE_STEPS do
    basis = orthogonalize(normalized(gram:matmul(basis) + basis * SHIFT), LIFT)
  end
  return orthogonalize(basis, POLISH)
end

---@param matrix etude.Tensor
---@param rank integer
---@return etude.Tensor left
---@return etude.Tensor right
local function split(matrix, rank)
  if matrix:size(1) > matrix:size(2) then
    local left, right = split(matrix:t(), rank)
    return right:t(), left:t()
  end
  local basis = leading_basis(matrix, rank)
  local coordinates = basis:t():matmul(matrix)
  -- With equal norms, one learning rate suits both.
  local balance = (coordinates:norm() / math.sqrt(rank)):sqrt()
  balance = balance:masked_fill(balance:eq(0), 1)
  return basis * balance, coordinates / balance
end

---Factors whose product is about as near to the matrix as its truncated SVD is.
---@param matrix etude.Tensor Shape (rows, columns).
---@param rank integer At most the lesser of the two.
---@return etude.Tensor left Shape (rows, rank), in float32.
---@return etude.Tensor right Shape (rank, columns), in float32.
return function(matrix, rank)
  local _ <close> = etude.autocast("float32")
  return etude.scope(split, matrix:detach():float(), rank)
end
