---The kinds of option that transforms share.
local option = require("etude.option")
local tables = require("etude.tables")

local options = { MAX_SIDE = 1000000 }

---Accepts one value, or a list of as many as one of the `lengths`.
---@param item etude.Option
---@param lengths table<integer, boolean>
---@return fun(value: any): any
function options.one_or_list(item, lengths)
  return function(value)
    if not tables.is_list(value) then
      return item.accept(value)
    end
    local accepted = {}
    for index, given in ipairs(value) do
      accepted[index] = item.accept(given)
      if not accepted[index] then
        return nil
      end
    end
    return lengths[#accepted] and accepted or nil
  end
end

---@param spec? etude.OptionSpec
---@return etude.Option
function options.size(spec)
  local side = option.integer({ min = 1, max = options.MAX_SIDE })
  local expected = ("an integer from 1 to %d, or { height, width }"):format(options.MAX_SIDE)
  return option.custom(expected, options.one_or_list(side, { [2] = true }), spec)
end

---@param size integer|integer[]
---@return { height: integer, width: integer }
function options.sides(size)
  if type(size) == "table" then
    return { height = size[1], width = size[2] }
  end
  return { height = size, width = size }
end

---@param bounds etude.OptionSpec Of both ends.
---@param spec? etude.OptionSpec
---@return etude.Option
function options.range(bounds, spec)
  local bound = option.number(bounds)
  local accept = options.one_or_list(bound, { [2] = true })
  return option.custom("{ low, high }, each " .. bound.expected, function(value)
    local range = type(value) == "table" and accept(value)
    return range and range[1] <= range[2] and range or nil
  end, spec)
end

---@param bounds etude.OptionSpec
---@param spec? etude.OptionSpec
---@return etude.Option
function options.per_channel(bounds, spec)
  local item = option.number(bounds)
  local accept = options.one_or_list(item, { [1] = true, [3] = true })
  return option.custom(item.expected .. ", or a list with one for each channel", accept, spec)
end

---@param value number|number[]
---@return number red
---@return number green
---@return number blue
function options.channels(value)
  local list = type(value) == "table" and value or { value }
  return list[1], list[2] or list[1], list[3] or list[1]
end

return options
