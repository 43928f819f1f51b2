---The text files that paths stand for, and what kind each is.
local disk = require("etude.disk")
local errors = require("etude.errors")
local native = require("etude.native")
local option = require("etude.option")
local tables = require("etude.tables")

local files = {}

local JSON_EXTENSIONS = { jsonl = true, ndjson = true, json = true }
local LISTED_EXTENSIONS = { txt = true, jsonl = true, ndjson = true }

---In lower case, and without `.gz`.
---@param path string
---@return string
function files.extension(path)
  return path:lower():gsub("%.gz$", ""):match("%.(%w+)$") or ""
end

---@param path string
---@return boolean
function files.is_json(path)
  return JSON_EXTENSIONS[files.extension(path)] == true
end

---@param folder string
---@param found string[]
local function list(folder, found)
  local entries = native.folder_entries(folder)
  for _, name in ipairs(tables.sorted_keys(entries)) do
    local path = folder .. "/" .. name
    if name:find("^[^.]") and entries[name] == "folder" then
      list(path, found)
    elseif name:find("^[^.]") and LISTED_EXTENSIONS[files.extension(name)] then
      table.insert(found, path)
    end
  end
end

---A folder stands for the text and JSON Lines files below it, in order of name.
---@param owner string
---@param given any A path or a list of them.
---@return string[]
function files.expand(owner, given)
  local paths, found = tables.is_list(given) and given[1] and given or { given or false }, {}
  for _, path in ipairs(paths) do
    option.check(owner, "each path", option.string(), path)
    local before = #found
    if disk.is_folder(path) then
      list((path:gsub("(.)/+$", "%1")), found)
    else
      table.insert(found, path)
    end
    if #found == before then
      errors.fail("%s: the folder %s has no .txt or .jsonl file", owner, path)
    end
  end
  return found
end

return files
