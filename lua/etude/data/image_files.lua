---Finds the images below a folder, and reports the bad ones.
local errors = require("etude.errors")
local native = require("etude.native")
local tables = require("etude.tables")

local MAX_NAMED = 10

local IMAGE_EXTENSIONS = {}
for extension in ("avif bmp gif heic heif jfif jpe jpeg jpg png tif tiff webp"):gmatch("%S+") do
  IMAGE_EXTENSIONS[extension] = true
end

local files = {}

---@param name string
---@return boolean
local function is_hidden(name)
  return name:sub(1, 1) == "." or name == "__MACOSX" or name == "@eaDir"
end

---@param folder string
---@param name string
---@return string
function files.join(folder, name)
  return folder:gsub("/+$", "") .. "/" .. name
end

---Follows links, and leaves out what is hidden.
---@param folder string
---@return string[] files Names, in order.
---@return string[] folders
function files.list(folder)
  local entries, names, folders = native.folder_entries(folder), {}, {}
  for _, name in ipairs(tables.sorted_keys(entries)) do
    local kind = entries[name]
    if not is_hidden(name) and kind ~= "other" then
      local is_folder = kind ~= "file" and native.folder_identity(files.join(folder, name))
      table.insert(is_folder and folders or names, name)
    end
  end
  return names, folders
end

---@param folder string
---@param paths string[]
---@param visited table<string, boolean> So that a link to a folder above does not go round for ever.
local function walk(folder, paths, visited)
  local identity = native.folder_identity(folder) or folder
  if visited[identity] then
    return
  end
  visited[identity] = true
  local names, folders = files.list(folder)
  for _, name in ipairs(names) do
    table.insert(paths, files.join(folder, name))
  end
  for _, name in ipairs(folders) do
    walk(files.join(folder, name), paths, visited)
  end
end

---Returns the sound images at any depth. A file that is an image neither by its content nor by its
---name, such as a licence, is passed over.
---@param folder string
---@param faults string[] Gains a line for each bad image.
---@param thorough boolean
---@param outside? string A folder not to enter.
---@return string[] paths
function files.find(folder, faults, thorough, outside)
  local paths, sound = {}, {}
  walk(folder, paths, { [outside and native.folder_identity(outside) or ""] = true })
  for _, path in ipairs(paths) do
    local fault, is_other = native.image_file_fault(path, thorough)
    if not fault then
      table.insert(sound, path)
    elseif not is_other or IMAGE_EXTENSIONS[path:lower():match("%.(%w+)$")] then
      table.insert(faults, fault)
    end
  end
  return sound
end

---@param faults string[]
---@return string
function files.describe_faults(faults)
  local lines = table.concat(faults, "\n  ", 1, math.min(#faults, MAX_NAMED))
  local rest = #faults > MAX_NAMED and ("\n  and %d more"):format(#faults - MAX_NAMED) or ""
  return ("%d %s cannot be used:\n  %s%s"):format(
    #faults,
    #faults == 1 and "file" or "files",
    lines,
    rest
  )
end

---@param owner string
---@param faults string[]
---@param skip_bad boolean
function files.report(owner, faults, skip_bad)
  if #faults > 0 and not skip_bad then
    errors.fail(
      "%s: %s\nTo leave them out, set skip_bad = true",
      owner,
      files.describe_faults(faults)
    )
  end
  for _, fault in ipairs(faults) do
    errors.warn("%s skips %s", owner, fault)
  end
end

return files
