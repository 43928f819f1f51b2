---The file operations that the parts of a comparison share.
local native = require("etude.native")
local tables = require("etude.tables")
local text = require("etude.logging.text")

local files = {}

---Taken now, because a trial replaces it.
local open = io.open

---@param path string
---@return string? contents
---@return string? problem
function files.read(path)
  local file <close>, open_problem = open(path, "rb")
  if not file then
    return nil, open_problem
  end
  local contents, read_problem = file:read("a")
  return contents, read_problem and ("%s: %s"):format(path, read_problem)
end

---@param path string
---@return boolean
function files.exists(path)
  local file <close> = open(path, "rb")
  return file ~= nil
end

---@param path string
---@return string? digest
---@return string? problem
function files.digest(path)
  local contents, problem = files.read(path)
  return contents and native.log_md5(contents), problem
end

---@param path string
---@return table? value Nothing unless the file holds a JSON object or list.
function files.read_json(path)
  local contents = files.read(path)
  local value = contents and native.decode_json((contents:gsub("^\xEF\xBB\xBF", "")))
  return type(value) == "table" and value or nil
end

---@param path string
---@param value table
function files.write_json(path, value)
  native.write_whole_file(path, text.json(value) .. "\n")
end

---@param folder string
---@return string[] names None if there is no such folder.
---@return table<string, string> kinds
function files.list(folder)
  local entries = files.exists(folder .. "/.") and native.folder_entries(folder) or {}
  return tables.sorted_keys(entries), entries
end

---Follows no link inside the folder.
---@param folder string
function files.remove_tree(folder)
  local names, kinds = files.list(folder)
  for _, name in ipairs(names) do
    local remove = kinds[name] == "folder" and files.remove_tree or os.remove
    remove(folder .. "/" .. name)
  end
  os.remove(folder)
end

---@param path string
---@return string
function files.folder_of(path)
  return path:match("^(.*)/") or "."
end

return files
