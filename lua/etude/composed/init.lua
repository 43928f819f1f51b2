---Operators that are built from others. The planner fuses them like any code, and their gradients
---come with their parts. A file of this folder is loaded when one of its operators is first called.
local errors = require("etude.errors")
local native = require("etude.native")

local functions, methods = native.functions, native.methods

---By file, those that are both methods and functions of `etude`.
local OPERATORS = {
  basic = "square rsqrt ceil isnan isfinite std norm any all dense_target",
  losses = "softplus",
  order = "sort topk multinomial histc",
  shapes = "t split chunk flip pad",
}

---Those that are functions only.
local FUNCTIONS = {
  layers = "blur2d standardize_weight ghost_batch_norm dropout2d drop_path rotary",
  losses = "binary_cross_entropy_with_logits dice_loss",
}

---@param file string
---@param name string
---@return function
local function on_first_call(file, name)
  local operator
  return native.keeping_caller(function(x, ...)
    if not functions.is_tensor(x) then
      errors.fail("%s needs a tensor, but got %s", name, errors.describe(x))
    end
    operator = operator or require("etude.composed." .. file)[name]
    return functions.scope(operator, x, ...)
  end)
end

for file, names in pairs(OPERATORS) do
  for name in names:gmatch("%S+") do
    functions[name] = on_first_call(file, name)
    methods[name] = functions[name]
  end
end

for file, names in pairs(FUNCTIONS) do
  for name in names:gmatch("%S+") do
    functions[name] = on_first_call(file, name)
  end
end
