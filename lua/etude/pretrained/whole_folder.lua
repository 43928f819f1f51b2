---Writes a folder of files under another name, so that its real name never shows a part of it.
local disk = require("etude.disk")
local errors = require("etude.errors")
local native = require("etude.native")
local on_close = require("etude.on_close")
local tables = require("etude.tables")

local whole_folder = {}

---Lists the files that an earlier write left in a folder, or gives nil if none has written it.
---@alias etude.OwnFiles fun(folder: string): string[]?

---@param folder string
---@return string[]
local function names_in(folder)
  local entries = disk.is_folder(folder) and native.folder_entries(folder) or {}
  return tables.sorted_keys(entries)
end

---@param folder string
---@param names string[] If it holds anything else, the folder stays.
local function remove(folder, names)
  for _, name in ipairs(names) do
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
    if not native.real_path(path) then
      return path
    end
  end
end

---A link to a folder stays, and the folder behind it is written.
---@param given string
---@return string
local function place_of(given)
  local folder = given:gsub("/+$", "")
  if folder:match("[^/]*$"):find("^%.?%.?$") then
    errors.fail("give the folder to write by its name, and not as '%s'", given)
  end
  local real = native.real_path(folder)
  if real and not disk.is_folder(real) then
    errors.fail("cannot make the folder %s: a file has that name", folder)
  end
  return real or folder
end

---Hidden files, such as .gitkeep, do not make a folder somebody else's.
---@param folder string
---@param own_files etude.OwnFiles
---@return string[] ours
---@return table<string, boolean> others
local function sort_out(folder, own_files)
  local names, others = names_in(folder), {}
  local ours = names[1] and own_files(folder)
  for _, name in ipairs(names) do
    if not ours and not name:find("^%.") then
      errors.fail(
        "%s holds '%s', and is no earlier export of this kind; choose a new or empty folder",
        folder,
        name
      )
    end
    others[name] = true
  end
  for _, name in ipairs(ours or {}) do
    others[name] = nil
  end
  return ours or {}, others
end

---@param staging string
---@param folder string
---@return string? old Where the folder that was there has gone.
local function swap(staging, folder)
  local old = names_in(folder)[1] and unused_name(folder, "old")
  local is_done, failure = true, nil
  if old then
    is_done, failure = os.rename(folder, old)
  end
  if is_done then
    is_done, failure = os.rename(staging, folder)
    if old and not is_done then
      os.rename(old, folder)
    end
  end
  if not is_done then
    errors.fail("cannot make the folder %s: %s", folder, failure)
  end
  return old
end

---Raises if `write` could not write there.
---@param given string
---@param own_files etude.OwnFiles
function whole_folder.check(given, own_files)
  local folder = place_of(given)
  sort_out(folder, own_files)
  native.check_writable(unused_name(folder, "part"))
end

---Replaces the files of an earlier write, and keeps whatever else has been put beside them.
---@param given string
---@param own_files etude.OwnFiles
---@param fill fun(staging: string) Writes the files there.
function whole_folder.write(given, own_files, fill)
  whole_folder.check(given, own_files)
  local folder = place_of(given)
  local staging = unused_name(folder, "part")
  local _ <close> = on_close(function()
    remove(staging, names_in(staging))
  end)
  fill(staging)

  local ours, others = sort_out(folder, own_files)
  for _, name in ipairs(names_in(staging)) do
    if others[name] then
      errors.fail("%s holds a '%s' that is not Etude's, and that would be lost", folder, name)
    end
  end
  local old = swap(staging, folder)
  if not old then
    return
  end
  for _, name in ipairs(tables.sorted_keys(others)) do
    local is_moved, failure = os.rename(old .. "/" .. name, folder .. "/" .. name)
    if not is_moved then
      errors.warn("'%s' is now in %s, and cannot be moved back: %s", name, old, failure)
    end
  end
  remove(old, ours)
end

return whole_folder
