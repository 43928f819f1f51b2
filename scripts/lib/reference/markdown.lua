---Writes signatures and tables of options as Markdown.
local option = require("etude.option")
local options = require("reference.options")
local tables = require("etude.tables")

local markdown = {}

---Rules whose words suit an error message, but are too long for a table.
local RULES = {
  [option.any().expected] = "as its meaning says",
  [option.time().expected] = "a [time](../trainer.md#time)",
  [option.interval().expected] = "an [interval](../trainer.md#intervals)",
}

---@param spelt string A type.
---@return string
function markdown.type(spelt)
  return (spelt:gsub("etude%.", ""))
end

---Plain text, apart from what stands between backticks.
---@param text string
---@return string
function markdown.prose(text)
  return (
    text:gsub("([^`]*)(`?[^`]*`?)", function(plain, code)
      return plain:gsub("[<*]", "\\%0") .. code
    end)
  )
end

---@param value etude.reference.Value
---@param schema etude.Schema
---@return string? # Nil for a table of options that takes none.
local function parameter(value, schema)
  if value.name ~= "options" then
    return ("%s%s: %s"):format(
      value.name,
      value.is_optional and "?" or "",
      markdown.type(value.type)
    )
  end
  local is_optional = value.is_optional
  for name, declared in pairs(schema) do
    is_optional = is_optional and not (declared.required and not name:find(".", 1, true))
  end
  return next(schema) and (is_optional and "options?" or "options") or nil
end

---@param entry etude.reference.Entry
---@return string # What follows its name, such as "(x: Tensor): Tensor".
function markdown.usage(entry)
  if not entry.signature then
    return ": " .. markdown.type(entry.type or "any")
  end
  local parameters, results = {}, {}
  for _, value in ipairs(entry.signature.parameters) do
    parameters[#parameters + 1] = parameter(value, entry.options)
  end
  for index, value in ipairs(entry.class and {} or entry.signature.results) do
    results[index] = markdown.type(value.type)
  end
  local gives = #results > 0 and ": " .. table.concat(results, ", ") or ""
  return "(" .. table.concat(parameters, ", ") .. ")" .. gives
end

---@param entry etude.reference.Entry
---@return string # Its own text, then what its parameters and results say.
function markdown.description(entry)
  local sentences = { entry.text }
  local signature = entry.signature or { parameters = {}, results = {} }
  for _, values in ipairs({ signature.parameters, signature.results }) do
    for _, value in ipairs(values) do
      local label = value.name and "`" .. value.name .. "`" or "Result"
      label = values == signature.results and #values == 1 and "Result" or label
      sentences[#sentences + 1] = value.text ~= "" and label .. ": " .. value.text or nil
    end
  end
  return (markdown.prose(table.concat(sentences, " ")):gsub("^ ", ""))
end

---@param declared table An option of a schema, or one with a `type` from an annotation.
---@return string[]
local function cells(declared)
  local meaning = markdown.prose(declared.doc or "")
  if declared.type then
    return { "`" .. markdown.type(declared.type) .. "`", meaning }
  end
  local default = declared.required and "required" or ""
  if declared.default ~= nil then
    default = "`" .. options.spell(declared.default) .. "`"
  end
  return { default, RULES[declared.expected] or markdown.prose(declared.expected), meaning }
end

---@param schema etude.Schema Not empty.
---@return string
function markdown.options(schema)
  local lines = { "| Option | Default | Must be | Meaning |", "|---|---|---|---|" }
  if select(2, next(schema)).type then
    lines = { "| Option | Type | Meaning |", "|---|---|---|" }
  end
  for _, name in ipairs(tables.sorted_keys(schema)) do
    local row = { "`" .. name .. "`" }
    for _, cell in ipairs(cells(schema[name])) do
      table.insert(row, (cell:gsub("|", "\\|")))
    end
    table.insert(lines, "| " .. table.concat(row, " | ") .. " |")
  end
  return table.concat(lines, "\n")
end

---@param heading string
---@return string # Its anchor, as GitHub makes it.
function markdown.anchor(heading)
  return (heading:lower():gsub("[^%w_ -]", ""):gsub(" ", "-"))
end

return markdown
