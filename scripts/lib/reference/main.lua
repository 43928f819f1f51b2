---etude run main.lua [--check] FOLDER: writes docs/reference and the options in docs/methods below
---FOLDER, and adds new names to its names.txt. With --check it only lists the stale pages.
local dir = require("pl.dir")
local path = require("pl.path")
local utils = require("pl.utils")

local libraries = path.dirname(path.dirname(path.abspath(arg[0])))
package.path = libraries .. "/?.lua;" .. package.path

local names = require("reference.names")
local native = require("etude.native")
local pages = require("reference.pages")
local tables = require("etude.tables")
local with_options = require("reference.method_pages")

local only_check, folder = arg[1] == "--check", arg[#arg]
local entries, annotations = require("reference.api")(path.normpath(libraries .. "/../.."))
local problems = pages.gaps(entries)

---@param file string
---@param text string
local function refresh(file, text)
  if utils.readfile(file) == text then
    return
  elseif only_check then
    table.insert(problems, file .. ": it is out of date; run scripts/reference")
  else
    assert(dir.makepath(path.dirname(file)))
    assert(utils.writefile(file, text))
  end
end

local texts = pages.make(entries, annotations)
for _, file in ipairs(tables.sorted_keys(texts)) do
  refresh(("%s/docs/reference/%s"):format(folder, file), texts[file])
end

for _, method in ipairs(native.list_modules("etude.algorithms.")) do
  local file = ("%s/docs/methods/%s.md"):format(folder, method)
  local page =
    with_options(utils.readfile(file) or "", require("etude.algorithms." .. method).schema)
  if page then
    refresh(file, page)
  else
    table.insert(problems, file .. ": it needs a heading '## Options'")
  end
end

if not only_check then
  -- No line is ever dropped, since each is a promise.
  local file = folder .. "/tests/lua/released/names.txt"
  local listed = names.parse(utils.readfile(file) or "")
  refresh(file, names.format(tables.merge(listed, names.present(entries))))
end

if #problems > 0 then
  error(table.concat(problems, "\n"), 0)
end
