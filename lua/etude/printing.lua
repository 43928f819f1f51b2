---Writes tensors for people: aligned, and with the middle of long axes left out.
local native = require("etude.native")

local printing = {}

local MOST_ELEMENTS = 1000
local EDGE = 3
local WIDTH = 80
local GAP = "..."

---The values as nested lists, with GAP in place of what is left out.
---@param x etude.Tensor
---@param shorten boolean
---@param axis integer
---@return any
local function read(x, shorten, axis)
  if not shorten or axis > x:dim() then
    return x:totable()
  end
  if x:size(axis) <= 2 * EDGE then
    return read(x, shorten, axis + 1)
  end

  local ends = native.functions.cat({ x:narrow(axis, 1, EDGE), x:narrow(axis, -EDGE, EDGE) }, axis)
  local values = read(ends, shorten, axis + 1)
  local function insert_gaps(list, depth)
    if depth == axis then
      table.insert(list, EDGE + 1, GAP)
      return
    end
    for _, inner in ipairs(list) do
      insert_gaps(inner, depth + 1)
    end
  end
  insert_gaps(values, 1)
  return values
end

---@param value any
---@param visit fun(element: any)
local function each_element(value, visit)
  if type(value) == "table" then
    for _, inner in ipairs(value) do
      each_element(inner, visit)
    end
  elseif value ~= GAP then
    visit(value)
  end
end

---One format for all the elements, so that their points line up.
---@param values any
---@return string
local function choose_format(values)
  local largest, whole = 0, true
  each_element(values, function(element)
    if math.type(element) == "float" and element ~= 0 and math.abs(element) < math.huge then
      largest = math.max(largest, math.abs(element))
      whole = whole and element % 1 == 0
    end
  end)
  if largest >= 1e8 or (largest > 0 and largest < 1e-2) or (not whole and largest >= 1e5) then
    return "%.4e"
  end
  return whole and "%.1f" or "%.4f"
end

---@param element number|boolean
---@param format string
---@return string
local function spell(element, format)
  if math.type(element) ~= "float" then
    return tostring(element)
  end
  return element ~= element and "nan" or (format:format(element):gsub(",", "."))
end

---@param row any[]
---@param cell fun(element: any): string
---@param indent string
---@return string
local function lay_out_row(row, cell, indent)
  local parts, column = {}, #indent
  for index, element in ipairs(row) do
    local text = element == GAP and GAP or cell(element)
    local wraps = column + #text + 2 > WIDTH
    parts[index] = index == 1 and text or (wraps and ",\n" .. indent or ", ") .. text
    column = (wraps and #indent or column) + #text + 2
  end
  return table.concat(parts)
end

---@param list any[]
---@param axes integer
---@param cell fun(element: any): string
---@param indent string
---@return string
local function lay_out(list, axes, cell, indent)
  indent = indent .. " "
  if axes == 1 then
    return "[" .. lay_out_row(list, cell, indent) .. "]"
  end
  local blocks = {}
  for index, inner in ipairs(list) do
    blocks[index] = inner == GAP and GAP or lay_out(inner, axes - 1, cell, indent)
  end
  return "[" .. table.concat(blocks, "," .. ("\n"):rep(math.min(axes - 1, 2)) .. indent) .. "]"
end

---@param x etude.Tensor
---@return string
function printing.format(x)
  local title = x:describe() .. (x:needs_grad() and ", requires grad" or "")
  if x:numel() == 0 then
    return title
  end

  local _ <close> = native.functions.scope()
  local values = read(x:detach(), x:numel() > MOST_ELEMENTS, 1)
  local format = choose_format(values)
  if x:dim() == 0 then
    return ("%s (%s)"):format(spell(values, format), title)
  end

  local width = 0
  each_element(values, function(element)
    width = math.max(width, #spell(element, format))
  end)
  local function cell(element)
    local text = spell(element, format)
    return (" "):rep(width - #text) .. text
  end
  return title .. "\n" .. lay_out(values, x:dim(), cell, "")
end

return printing
