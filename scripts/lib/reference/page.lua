---Lays one page out. A name without options is an item of a list, and one with some has a heading.
local markdown = require("reference.markdown")
local native = require("etude.native")
local tables = require("etude.tables")

---@class etude.reference.PageWriter
---@field blocks string[]
---@field shown { title: string, link: string, options: etude.Schema }[] The tables so far.
local Writer = {}

---Fewer options than this are repeated, to spare the reader a jump.
local LEAST_SHARED = 5

---@class etude.reference.Method
---@field link string
---@field class etude.Algorithm

---@return table<string, etude.reference.Method> # By the names of their classes and functions.
local function find_methods()
  local found = {}
  for _, file in ipairs(native.list_modules("etude.algorithms.")) do
    local class = require("etude.algorithms." .. file)
    local method = { class = class, link = ("../methods/%s.md"):format(file) }
    found["etude.algorithms." .. class.class_name] = method
    for name in pairs(class.functional or {}) do
      found["etude.functional." .. name] = method
    end
  end
  return found
end

local METHODS = find_methods()

---@param entry etude.reference.Entry
---@return string # Such as "Linear" or "trainer:fit".
local function short_name(entry)
  return entry.name:find("^etude%.") and entry.key or entry.name
end

---@param names string[]
---@return string
local function listing(names)
  return "`" .. table.concat(names, "`, `") .. "`"
end

---@param schema etude.Schema
---@param other etude.Schema
---@return string[] # The options that are alike in both.
local function shared_names(schema, other)
  local names = {}
  for _, name in ipairs(tables.sorted_keys(schema)) do
    local is_alike = other[name]
      and markdown.options({ [name] = schema[name] })
        == markdown.options({ [name] = other[name] })
    names[#names + 1] = is_alike and name or nil
  end
  return names
end

---@param entry etude.reference.Entry
---@return etude.Schema own Those that need a table.
---@return string? note Says where the others stand.
function Writer:divide_options(entry)
  local method, own = METHODS[entry.name], tables.merge(entry.options)
  local earlier, least = self.shown, LEAST_SHARED
  if method then
    local link = method.link .. "#options"
    earlier, least = { { title = "the method", link = link, options = method.class.schema } }, 1
  end
  local names, source = {}, nil
  for _, other in ipairs(earlier) do
    local shared = shared_names(own, other.options)
    if #shared >= least and #shared > #names then
      names, source = shared, other
    end
  end
  for _, name in ipairs(names) do
    own[name] = nil
  end
  local note = "%s %s, as for [%s](%s)."
  local opening = next(own) and "Also" or "It takes"
  return own, source and note:format(opening, listing(names), source.title, source.link)
end

---@param entry etude.reference.Entry
---@return string
local function description(entry)
  local method, text = METHODS[entry.name], markdown.description(entry)
  if not method or entry.class then
    return text
  end
  return (("[%s](%s). %s"):format(method.class.class_name, method.link, text):gsub(" $", ""))
end

---Names that would read alike but for themselves stand together.
---@param entries etude.reference.Entry[]
---@return etude.reference.Entry[][]
local function grouped(entries)
  local groups, by_looks = {}, {}
  for _, entry in ipairs(entries) do
    local options = next(entry.options) and markdown.options(entry.options) or ""
    local looks = markdown.usage(entry) .. description(entry) .. options
    if not by_looks[looks] then
      by_looks[looks] = {}
      table.insert(groups, by_looks[looks])
    end
    table.insert(by_looks[looks], entry)
  end
  return groups
end

---@param group etude.reference.Entry[]
---@return string[]
local function names_of(group)
  local names = {}
  for index, entry in ipairs(group) do
    names[index] = short_name(entry)
  end
  return names
end

---@param group etude.reference.Entry[]
---@return string
local function usage(group)
  local names, rest = names_of(group), markdown.usage(group[1])
  if #group == 1 then
    return ("`%s%s`"):format(names[1], rest)
  end
  return ("%s, each `%s`"):format(listing(names), (rest:gsub("^: ", "")))
end

---@param group etude.reference.Entry[]
---@param note? string
---@return string
local function item(group, note)
  local first = group[1]
  local method = first.class and METHODS[first.name]
  if method then
    return ("- [`%s`](%s): %s"):format(first.key, method.link, description(first))
  end
  return ("- %s\n  %s"):format(usage(group), table.concat({ description(first), note }, " "))
end

---@param group etude.reference.Entry[]
---@param own etude.Schema
---@param note? string
---@return string
function Writer:part(group, own, note)
  local first, title = group[1], table.concat(names_of(group), ", ")
  table.insert(self.shown, { title = title, link = "#" .. markdown.anchor(title), options = own })
  return table.concat(
    { "### " .. title, usage(group) .. "\n" .. description(first), markdown.options(own), note },
    "\n\n"
  )
end

---@param section etude.reference.Section
---@param entries etude.reference.Entry[]
function Writer:section(section, entries)
  local items, parts = {}, {}
  for _, group in ipairs(grouped(entries)) do
    local own, note = self:divide_options(group[1])
    if next(own) then
      table.insert(parts, self:part(group, own, note))
    else
      table.insert(items, item(group, note))
    end
  end
  local blocks = self.blocks
  blocks[#blocks + 1] = "## " .. section.title
  blocks[#blocks + 1] = section.text
  blocks[#blocks + 1] = #items > 0 and table.concat(items, "\n") or nil
  table.move(parts, 1, #parts, #blocks + 1, blocks)
end

---@param page etude.reference.Page
---@param contents table<etude.reference.Section, etude.reference.Entry[]>
---@return string
return function(page, contents)
  local opening = page.text .. " [The index](README.md) says how to read this page."
  local writer = { blocks = { "# " .. page.title, opening }, shown = {} }
  setmetatable(writer, { __index = Writer })
  for _, section in ipairs(page.sections) do
    writer:section(section, contents[section])
  end
  return table.concat(writer.blocks, "\n\n") .. "\n"
end
