---Values as the page shows them.
local one_line = require("etude.logging.text").one_line
local units = require("etude.cli.units")

local text = {}

local ENTITIES =
  { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }

---Makes any text, a file name that is not UTF-8 too, safe in an element or a quoted attribute.
---@param raw string
---@return string
function text.escape(raw)
  return (one_line(raw):gsub("[&<>\"']", ENTITIES))
end

---@param value number
---@return string
function text.number(value)
  if value ~= value then
    return "nan"
  elseif math.abs(value) < 1e15 and (math.abs(value) >= 1e4 or value % 1 == 0) then
    return units.count(value)
  end
  return ("%.5g"):format(value)
end

return text
