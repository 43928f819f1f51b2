---Prints what a file says of itself.
local facts = {}

local LONGEST_TEXT = 200

---Keeps a file's text from steering the terminal.
---@param value any
---@param longest? integer
---@return string
function facts.shown(value, longest)
  local text = tostring(value)
  text = longest and #text > longest and text:sub(1, longest) .. "..." or text
  return (text:gsub("\xC2[\x80-\x9F]", "?"):gsub("[\0-\31\127]", "?"))
end

---@param label string
---@param value any
function facts.print(label, value)
  print(
    ("%-17s %s"):format(facts.shown(label, LONGEST_TEXT) .. ":", facts.shown(value, LONGEST_TEXT))
  )
end

return facts
