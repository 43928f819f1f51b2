---Element-wise functions, reductions and labels.
local errors = require("etude.errors")
local rules = require("etude.composed.rules")

local basic = {}

---The root of something made from the squares of x. Those are taken in 32 bits or more, since they
---soon overflow a narrower type. At 0 the gradient is 0, where the formula gives 0 times infinity.
---@param x etude.Tensor
---@param from_squares fun(wide: etude.Tensor): etude.Tensor
---@return etude.Tensor
local function root_of(x, from_squares)
  local total = from_squares(rules.widened(x))
  local is_zero = total:eq(0)
  local root = total:masked_fill(is_zero, 1):sqrt():masked_fill(is_zero, 0)
  return x:is_floating_point() and root:to(x:dtype()) or root
end

---@param x etude.Tensor
---@return etude.Tensor
function basic.square(x)
  return x * x
end

---@param x etude.Tensor
---@return etude.Tensor
function basic.rsqrt(x)
  return 1 / x:sqrt()
end

---@param x etude.Tensor
---@return etude.Tensor
function basic.ceil(x)
  return -(-x):floor()
end

---@param x etude.Tensor
---@return etude.Tensor
function basic.isnan(x)
  return x:ne(x)
end

---@param x etude.Tensor
---@return etude.Tensor
function basic.isfinite(x)
  return x:abs():lt(math.huge)
end

---@param x etude.Tensor
---@param ... any The axes and options of `var`.
---@return etude.Tensor
function basic.std(x, ...)
  local axes = table.pack(...)
  return root_of(x, function(wide)
    return wide:var(table.unpack(axes, 1, axes.n))
  end)
end

---The Euclidean length.
---@param x etude.Tensor
---@param ... any The axes and options of `sum`.
---@return etude.Tensor
function basic.norm(x, ...)
  local axes = table.pack(...)
  return root_of(x, function(wide)
    return (wide * wide):sum(table.unpack(axes, 1, axes.n))
  end)
end

---@param x etude.Tensor
---@param ... any The axes and options of `sum`.
---@return etude.Tensor
function basic.any(x, ...)
  return x:ne(0):sum(...):gt(0)
end

---@param x etude.Tensor
---@param ... any The axes and options of `sum`.
---@return etude.Tensor
function basic.all(x, ...)
  return x:eq(0):sum(...):eq(0)
end

---Labels as one-hot floats with the classes on axis 2. A negative label gives zeros, which a loss
---ignores. A target that is dense already is returned as it is.
---@param target etude.Tensor
---@param classes integer
---@return etude.Tensor
function basic.dense_target(target, classes)
  if not rules.whole(classes) then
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

return basic
