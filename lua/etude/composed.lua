---Operators that are built from others. The planner fuses them like any code, and their gradients
---come with their parts.
local errors = require("etude.errors")
local native = require("etude.native")

local functions, methods = native.functions, native.methods

---Each is both a method and a function of `etude`.
local composed = {}

---The root of something made from the squares of x. Those are taken in 32 bits or more, since they
---soon overflow a narrower type. At 0 the gradient is 0, where the formula gives 0 times infinity.
---@param x etude.Tensor
---@param from_squares fun(wide: etude.Tensor): etude.Tensor
---@return etude.Tensor
local function root_of(x, from_squares)
  local total = from_squares(x:dtype() == "float64" and x or x:float())
  local is_zero = total:eq(0)
  local root = total:masked_fill(is_zero, 1):sqrt():masked_fill(is_zero, 0)
  return x:is_floating_point() and root:to(x:dtype()) or root
end

---Takes a whole float too, as the other operators do, since Lua's `/` always gives a float.
---@param value any
---@return integer?
local function whole(value)
  return type(value) == "number" and math.tointeger(value) or nil
end

---@param x etude.Tensor
---@return etude.Tensor
function composed.square(x)
  return x * x
end

---@param x etude.Tensor
---@return etude.Tensor
function composed.rsqrt(x)
  return 1 / x:sqrt()
end

---@param x etude.Tensor
---@return etude.Tensor
function composed.ceil(x)
  return -(-x):floor()
end

---@param x etude.Tensor
---@return etude.Tensor
function composed.isnan(x)
  return x:ne(x)
end

---@param x etude.Tensor
---@return etude.Tensor
function composed.isfinite(x)
  return x:abs():lt(math.huge)
end

---@param x etude.Tensor
---@param ... any The axes and options of `var`.
---@return etude.Tensor
function composed.std(x, ...)
  local axes = table.pack(...)
  return root_of(x, function(wide)
    return wide:var(table.unpack(axes, 1, axes.n))
  end)
end

---The Euclidean length.
---@param x etude.Tensor
---@param ... any The axes and options of `sum`.
---@return etude.Tensor
function composed.norm(x, ...)
  local axes = table.pack(...)
  return root_of(x, function(wide)
    return (wide * wide):sum(table.unpack(axes, 1, axes.n))
  end)
end

---@param x etude.Tensor
---@param ... any The axes and options of `sum`.
---@return etude.Tensor
function composed.any(x, ...)
  return x:ne(0):sum(...):gt(0)
end

---@param x etude.Tensor
---@param ... any The axes and options of `sum`.
---@return etude.Tensor
function composed.all(x, ...)
  return x:eq(0):sum(...):eq(0)
end

---@param x etude.Tensor A matrix.
---@return etude.Tensor
function composed.t(x)
  if x:dim() ~= 2 then
    errors.fail("t needs a matrix, but got %s; call :transpose() with two axes", x:describe())
  end
  return x:transpose(1, 2)
end

---Views of `size` positions each along an axis; the last may be short.
---@param x etude.Tensor
---@param size integer
---@param axis? integer
---@return etude.Tensor[]
function composed.split(x, size, axis)
  if not whole(size) or size < 1 then
    errors.fail("split needs a size of 1 or more, but got %s", errors.describe(size))
  end
  axis = axis or 1
  local pieces, length = {}, x:size(axis)
  for first = 1, length, size do
    pieces[#pieces + 1] = x:narrow(axis, first, math.min(size, length - first + 1))
  end
  return pieces
end

---Labels as one-hot floats with the classes on axis 2. A negative label gives zeros, which a loss
---ignores. A target that is dense already is returned as it is.
---@param target etude.Tensor
---@param classes integer
---@return etude.Tensor
function composed.dense_target(target, classes)
  if not whole(classes) then
    errors.fail("dense_target needs a number of classes, but got %s", errors.describe(classes))
  end
  if not target:is_floating_point() then
    return target:one_hot(classes, "float32"):movedim(-1, 2)
  end
  if target:dim() < 2 or target:size(2) ~= classes then
    errors.fail("a dense target needs %d classes on axis 2, but is %s", classes, target:describe())
  end
  return target
end

for name, operator in pairs(composed) do
  methods[name] = native.keeping_caller(function(x, ...)
    if not functions.is_tensor(x) then
      errors.fail("%s needs a tensor, but got %s", name, errors.describe(x))
    end
    return functions.scope(operator, x, ...)
  end)
  functions[name] = methods[name]
end

return composed
