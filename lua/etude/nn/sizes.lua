---The options that say how large a layer is.
local option = require("etude.option")

local sizes = {}

sizes.COUNT = option.integer({ min = 1, required = true })

---One integer for both sides, or { height, width }. It is resolved to the pair.
---@param least integer
---@param spec? etude.OptionSpec
---@return etude.Option
function sizes.pair(least, spec)
  local side = option.integer({ min = least }).accept
  local expected = ("an integer of at least %d, or { height, width }"):format(least)
  return option.custom(expected, function(value)
    local given = type(value) == "table" and value or { value, value }
    local height, width = side(given[1]), side(given[2])
    return #given == 2 and height and width and { height, width } or nil
  end, spec)
end

sizes.WINDOW = sizes.pair(1, { required = true })

---@param pair integer[]
---@return string
function sizes.spell(pair)
  return ("%dx%d"):format(pair[1], pair[2])
end

return sizes
