---Deals the API's names out among the sections of the outline, and makes the pages and their index.
local markdown = require("reference.markdown")
local native = require("etude.native")
local outline = require("reference.outline")
local tables = require("etude.tables")
local write_page = require("reference.page")

local INTRODUCTION = [[
# Lua reference

Every public name of `require("etude")`, with its types and options. `scripts/reference` makes
these pages from the schemas and annotations, so change those and not the pages.

- `f(x: Tensor, axis?: integer): Tensor` takes a tensor and perhaps an integer, and gives a tensor.
- `options` is a last table. An option without a default may be left out, unless it is required.
- A bare name is a member of `etude`, or of the table that its section is named after: `Linear`
  under `etude.nn` is `etude.nn.Linear`.
- `trainer:fit` is a method, and `state.batch` a field, of the object that its section tells of.

Later versions keep these names, options and defaults: `tests/lua/released/names.txt` lists them.]]

local TYPES = "Axes Batch Dtype LossReduction MemoryFormat Metrics Operand Pair Schema Step Sums "
  .. "TimeLike Unit"

---@param entries etude.reference.Entry[]
---@param holders table<string, etude.reference.Entry[]>
---@return table<string, etude.reference.Entry[]> holders What each lists, by its name.
local function find_holders(entries, holders)
  for _, entry in ipairs(entries) do
    if entry.members and entry.members[1] then
      holders[entry.name] = {}
      for _, member in ipairs(entry.members) do
        if not member.members and not member.is_operator then
          table.insert(holders[entry.name], member)
        end
      end
      find_holders(entry.members, holders)
    end
  end
  return holders
end

---@param sections etude.reference.Section[]
---@param key string Of a member of `etude`.
---@return etude.reference.Section
local function section_of(sections, key)
  local fallback
  for _, section in ipairs(sections) do
    if (" " .. (section.names or "") .. " "):find(" " .. key .. " ", 1, true) then
      return section
    end
    local takes_rest = not section.names and not section.members
    if takes_rest and (section.title == "Operators") == (native.methods[key] ~= nil) then
      fallback = section
    end
  end
  return fallback
end

---@param entries etude.reference.Entry[]
---@return table<etude.reference.Section, etude.reference.Entry[]>
local function deal(entries)
  local holders, sections, contents = find_holders(entries, {}), {}, {}
  for _, page in ipairs(outline) do
    for _, section in ipairs(page.sections) do
      table.insert(sections, section)
      contents[section] = section.members and assert(holders[section.members], section.members)
        or {}
      holders[section.members or ""] = nil
    end
  end
  assert(not next(holders), ("give %s a section in reference/outline.lua"):format(next(holders)))

  for _, entry in ipairs(entries) do
    -- A tokenizer is made only by the functions of its class.
    local is_holder = entry.members and entry.members[1] and entry.name ~= "etude.Time"
    if not is_holder then
      table.insert(contents[section_of(sections, entry.key)], entry)
    end
  end
  return contents
end

---@param annotations etude.reference.Annotations
---@return string
local function index(annotations)
  local lines = { INTRODUCTION, "", "| Page | Sections |", "|---|---|" }
  for _, page in ipairs(outline) do
    local links = {}
    for position, section in ipairs(page.sections) do
      links[position] = ("[%s](%s.md#%s)"):format(
        section.title,
        page.file,
        markdown.anchor(section.title)
      )
    end
    table.insert(
      lines,
      ("| [%s](%s.md) | %s |"):format(page.title, page.file, table.concat(links, "; "))
    )
  end

  table.insert(lines, "\n## Types\n")
  for name in TYPES:gmatch("%S+") do
    local alias = assert(annotations.aliases["etude." .. name], name)
    local line = ("- `%s` is `%s`. %s"):format(name, markdown.type(alias.type), alias.text)
    table.insert(lines, (line:gsub(" $", "")))
  end
  return table.concat(lines, "\n") .. "\n"
end

local pages = {}

---@param entries etude.reference.Entry[]
---@param annotations etude.reference.Annotations
---@return table<string, string> texts By the file's name.
function pages.make(entries, annotations)
  local contents, texts = deal(entries), { ["README.md"] = index(annotations) }
  for _, page in ipairs(outline) do
    texts[page.file .. ".md"] = write_page(page, contents)
  end
  return texts
end

---@param entries etude.reference.Entry[]
---@param gaps? string[]
---@return string[] gaps What the source fails to say.
function pages.gaps(entries, gaps)
  gaps = gaps or {}
  for _, entry in ipairs(entries) do
    local needs_words = not entry.members and not entry.is_operator
    if needs_words and not entry.signature and not entry.type then
      table.insert(gaps, entry.name .. " has no annotation")
    elseif needs_words and entry.text == "" and not entry.name:find("^etude%.functional%.") then
      table.insert(gaps, entry.name .. " has no description")
    end
    for _, name in ipairs(tables.sorted_keys(entry.options)) do
      if not entry.options[name].doc then
        table.insert(gaps, ("%s: the option %s has no doc"):format(entry.name, name))
      end
    end
    pages.gaps(entry.members or {}, gaps)
  end
  return gaps
end

return pages
