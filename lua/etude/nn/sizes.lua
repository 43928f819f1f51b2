---The options that say how large a layer is.
local option = require("etude.option")

local sizes = {}

sizes.COUNT = option.integer({ min = 1, required = true })

---One value for both sides, or { height, width }. It is resolved to the pair.
---@param side etude.Option
---@param expected string What one side must be.
---@param spec? etude.OptionSpec
---@return etude.Option
function sizes.pair_of(side, expected, spec)
  return option.custom(expected .. ", or { height, width }", function(value)
    local given = type(value) == "table" and value or { value, value }
    local height, width = side.accept(given[1]), side.accept(given[2])
    return #given == 2 and height and width and { height, width } or nil
  end, spec)
end

---A pair of integers.
---@param least integer
---@param spec? etude.OptionSpec
---@return etude.Option
function sizes.pair(least, spec)
  local expected = ("an integer of at least %d"):format(least)
  return sizes.pair_of(option.integer({ min = least }), expected, spec)
end

sizes.WINDOW = sizes.pair(1, { required = true })

---@param pair integer[]
---@return string
function sizes.spell(pair)
  return ("%dx%d"):format(pair[1], pair[2])
end

return sizes
