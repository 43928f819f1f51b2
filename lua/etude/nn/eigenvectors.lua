---The eigenvectors of a small symmetric matrix, by Jacobi's rotations.

-- The sweeps converge quadratically, and need about ten.
local MAX_SWEEPS = 50
local NEGLIGIBLE = 1e-14

---@param first number[]
---@param second number[]
---@param cosine number
---@param sine number
local function rotate_rows(first, second, cosine, sine)
  for index, a in ipairs(first) do
    local b = second[index]
    first[index], second[index] = cosine * a - sine * b, sine * a + cosine * b
  end
end

---Turns the axes p and q so that the matrix has a zero where they cross.
---@param matrix number[][]
---@param vectors number[][]
---@param p integer
---@param q integer
local function rotate(matrix, vectors, p, q)
  local angle = math.atan(2 * matrix[p][q] / (matrix[q][q] - matrix[p][p])) / 2
  local cosine, sine = math.cos(angle), math.sin(angle)
  rotate_rows(vectors[p], vectors[q], cosine, sine)
  rotate_rows(matrix[p], matrix[q], cosine, sine)
  for _, row in ipairs(matrix) do
    row[p], row[q] = cosine * row[p] - sine * row[q], sine * row[p] + cosine * row[q]
  end
end

---@param matrix number[][]
---@param vectors number[][]
---@param tolerance number
---@return boolean changed
local function sweep(matrix, vectors, tolerance)
  local changed = false
  for p = 1, #matrix - 1 do
    for q = p + 1, #matrix do
      if math.abs(matrix[p][q]) > tolerance then
        rotate(matrix, vectors, p, q)
        changed = true
      end
    end
  end
  return changed
end

---@param matrix number[][] Positive semi-definite. It is overwritten.
---@return { value: number, vector: number[] }[] # The largest value first.
return function(matrix)
  local vectors, trace = {}, 0
  for row = 1, #matrix do
    vectors[row], trace = {}, trace + matrix[row][row]
    for column = 1, #matrix do
      vectors[row][column] = row == column and 1.0 or 0.0
    end
  end
  for _ = 1, MAX_SWEEPS do
    if not sweep(matrix, vectors, trace * NEGLIGIBLE) then
      break
    end
  end

  local found = {}
  for index, vector in ipairs(vectors) do
    found[index] = { value = matrix[index][index], vector = vector, place = index }
  end
  table.sort(found, function(a, b)
    return a.value > b.value or a.value == b.value and a.place < b.place
  end)
  return found
end
