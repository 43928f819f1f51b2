---Writes a folder of files under another name, so that its real name never shows a part of it.
local errors = require("etude.errors")
local hub = require("etude.hub")
local native = require("etude.native")
local tables = require("etude.tables")

local whole_folder = {}

---@param folder string
---@return string[]
local function names_in(folder)
  local entries = hub.is_folder(folder) and native.folder_entries(folder) or {}
  entries["."], entries[".."] = nil, nil
  return tables.sorted_keys(entries)
end

---@param folder string
local function remove(folder)
  for _, name in ipairs(names_in(folder)) do
    os.remove(folder .. "/" .. name)
  end
  os.remove(folder)
end

---@param folder string
---@param suffix string
---@return string path Beside the folder, where nothing is yet.
local function unused_name(folder, suffix)
  local number = 0
  while true do
    number = number + 1
    local path = ("%s.%d.%s"):format(folder, number, suffix)
    local existing <close> = io.open(path)
    if not existing then
      return path
    end
  end
end

---@param folder string
---@param replaceable string[]
local function check_replaceable(folder, replaceable)
  local may_go = {}
  for _, name in ipairs(replaceable) do
    may_go[name] = true
  end
  for _, name in ipairs(names_in(folder)) do
    if not may_go[name] then
      errors.fail("%s holds '%s', which would be lost; choose a new or empty folder", folder, name)
    end
  end
end

---@param staging string
---@param folder string
local function swap(staging, folder)
  local old = names_in(folder)[1] and unused_name(folder, "old")
  local is_done, failure = true, nil
  if old then
    is_done, failure = os.rename(folder, old)
  end
  if is_done then
    is_done, failure = os.rename(staging, folder)
    if old and is_done then
      remove(old)
    elseif old then
      os.rename(old, folder)
    end
  end
  if not is_done then
    errors.fail("cannot make the folder %s: %s", folder, failure)
  end
end

---@param folder string
---@param replaceable string[] The only files that it may hold already.
---@param fill fun(staging: string) Writes the files there.
function whole_folder.write(folder, replaceable, fill)
  folder = folder:gsub("/+$", "")
  if folder:match("[^/]*$"):find("^%.?%.?$") then
    errors.fail("give the folder to write by its name, and not as '%s'", folder)
  end
  check_replaceable(folder, replaceable)
  local staging = unused_name(folder, "part")
  local _ <close> = setmetatable({}, {
    __close = function()
      remove(staging)
    end,
  })
  fill(staging)
  swap(staging, folder)
end

return whole_folder
