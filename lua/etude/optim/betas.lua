---The option for Adam's two rates of forgetting.
local option = require("etude.option")

local beta = option.number({ min = 0, below = 1 }).accept

---@param default number[]
---@return etude.Option
return function(default)
  return option.custom("two numbers, each at least 0 and below 1", function(value)
    local is_pair = type(value) == "table" and #value == 2 and beta(value[1]) and beta(value[2])
    return is_pair and { value[1], value[2] } or nil
  end, { default = default, doc = "How slowly the two moments change." })
end
