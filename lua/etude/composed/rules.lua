---Checks and conversions that several composed operators share.
local errors = require("etude.errors")

local rules = {}

---Takes a whole float too, as the other operators do, since Lua's `/` always gives a float.
---@param value any
---@return integer?
function rules.whole(value)
  return type(value) == "number" and math.tointeger(value) or nil
end

---@param x etude.Tensor
---@return etude.Tensor # In float32, unless it is float64.
function rules.widened(x)
  return x:dtype() == "float64" and x or x:float()
end

---@param operator string
---@param x etude.Tensor
function rules.require_floats(operator, x)
  if not x:is_floating_point() then
    errors.fail("%s needs floats, but got %s; call :float() on it", operator, x:describe())
  end
end

---The axes of x but one.
---@param x etude.Tensor
---@param kept integer
---@return integer[]
function rules.other_axes(x, kept)
  local axes = {}
  for axis = 1, x:dim() do
    if axis ~= kept then
      axes[#axes + 1] = axis
    end
  end
  return axes
end

return rules
