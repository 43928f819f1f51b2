---etude run method_options.lua [--check] FOLDER: writes each method's table of options into its
---page in FOLDER, from its schema. With --check it only lists the pages that are out of date.
local native = require("etude.native")
local tables = require("etude.tables")

local HEADING = "\n## Options\n"

---@param value any
---@return string
local function spell(value)
  if type(value) == "string" then
    return ("%q"):format(value)
  elseif type(value) == "table" and not getmetatable(value) then
    local items = {}
    for index, item in ipairs(value) do
      items[index] = spell(item)
    end
    return "{" .. table.concat(items, ", ") .. "}"
  end
  return tostring(value)
end

---@param name string
---@param declared etude.Option
---@return string
local function row(name, declared)
  local default = declared.required and "required" or ""
  if declared.default ~= nil then
    default = "`" .. spell(declared.default) .. "`"
  end
  local meaning = declared.doc or error(("the option %s has no doc"):format(name))
  return ("| `%s` | %s | %s | %s |"):format(
    name,
    default,
    declared.expected:gsub("|", "\\|"),
    (meaning:gsub("|", "\\|"))
  )
end

---@param schema etude.Schema
---@return string
local function options_table(schema)
  if next(schema) == nil then
    return "There are none."
  end
  local lines = { "| Option | Default | Must be | Meaning |", "|---|---|---|---|" }
  for _, name in ipairs(tables.sorted_keys(schema)) do
    lines[#lines + 1] = row(name, schema[name])
  end
  return table.concat(lines, "\n")
end

---Prose after the table stays.
---@param page string
---@param schema etude.Schema
---@return string
local function with_options(page, schema)
  local _, last = page:find(HEADING, 1, true)
  assert(last, "the page has no heading '## Options'")
  local rest = page:sub(last + 1):gsub("^\n+", ""):gsub("^There are none%.\n", "")
  while rest:find("^|") do
    rest = rest:gsub("^[^\n]*\n?", "")
  end
  rest = rest:gsub("^\n+", "")
  return page:sub(1, last)
    .. "\n"
    .. options_table(schema)
    .. (rest == "" and "\n" or "\n\n" .. rest)
end

---@param path string
---@param schema etude.Schema
---@param only_check boolean
local function refresh(path, schema, only_check)
  local source <close> = assert(io.open(path, "rb"))
  local page = source:read("a")
  local fresh = with_options(page, schema)
  if fresh ~= page then
    assert(not only_check, "it is out of date; run scripts/method-options")
    local destination <close> = assert(io.open(path, "wb"))
    assert(destination:write(fresh))
  end
end

local only_check, folder, problems = arg[1] == "--check", arg[#arg], {}
for _, file in ipairs(native.list_modules("etude.algorithms.")) do
  local path = ("%s/%s.md"):format(folder, file)
  local done, problem =
    pcall(refresh, path, require("etude.algorithms." .. file).schema, only_check)
  problems[#problems + 1] = not done and ("%s: %s"):format(path, problem) or nil
end
if #problems > 0 then
  error(table.concat(problems, "\n"), 0)
end
