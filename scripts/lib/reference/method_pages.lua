---Puts a method's table of options into its page.
local markdown = require("reference.markdown")

local HEADING = "\n## Options\n"

---Prose after the table stays.
---@param page string
---@param schema etude.Schema
---@return string? # Nil if the page has no heading for it.
return function(page, schema)
  local _, last = page:find(HEADING, 1, true)
  if not last then
    return nil
  end
  local rest = page:sub(last + 1):gsub("^\n+", ""):gsub("^There are none%.\n", "")
  while rest:find("^|") do
    rest = rest:gsub("^[^\n]*\n?", "")
  end
  rest = rest:gsub("^\n+", "")
  local options = next(schema) and markdown.options(schema) or "There are none."
  return page:sub(1, last) .. "\n" .. options .. (rest == "" and "\n" or "\n\n" .. rest)
end
