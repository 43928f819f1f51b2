---Finds the files of a published data set: in a folder, in a system package or in the cache, and
---otherwise by downloading them.
local disk = require("etude.disk")
local errors = require("etude.errors")
local native = require("etude.native")

local DOWNLOAD_SECONDS = 3600

---@class etude.PublishedFile
---@field name string Without the ".gz" that it is published with.
---@field bytes integer
---@field sha256 string

---@class etude.Publication
---@field name string Its folder in the cache.
---@field url string Of the folder that holds the files.
---@field torchvision string Its folder in torchvision's layout.
---@field package_folder? string

local published = {}

---@param publication etude.Publication
---@param folder string
---@param name string
---@return string? path
local function search(publication, folder, name)
  local dotted = name:gsub("%-idx", ".idx") -- the name that some unpackers restore
  for _, below in ipairs({ "/", "/raw/", "/" .. publication.torchvision .. "/raw/" }) do
    for _, spelling in ipairs({ name, dotted, name .. ".gz" }) do
      if disk.is_file(folder .. below .. spelling) then
        return folder .. below .. spelling
      end
    end
  end
  return nil
end

---@return string
function published.default_cache()
  local base, home = os.getenv("XDG_CACHE_HOME") or "", os.getenv("HOME") or ""
  if base:sub(1, 1) == "/" then -- the XDG specification ignores a relative path
    return base .. "/etude"
  elseif home == "" then
    errors.fail("neither XDG_CACHE_HOME nor HOME is set; say where downloads go with `cache`")
  end
  return home .. "/.cache/etude"
end

---@param publication etude.Publication
---@param file etude.PublishedFile
---@param options etude.MnistOptions
---@return string path
function published.locate(publication, file, options)
  local folder = options.folder
  if folder then
    local path = search(publication, folder, file.name)
    if not path then
      errors.fail("there is no %s or %s.gz in the folder '%s'", file.name, file.name, folder)
    end
    return path --[[@as string]]
  end

  local packaged = not (options.mirror or options.cache) and publication.package_folder
  local installed = packaged and search(publication, packaged, file.name)
  if installed then
    return installed
  end

  local path = ("%s/%s/%s.gz"):format(
    options.cache or published.default_cache(),
    publication.name,
    file.name
  )
  if not disk.is_file(path) then
    local url = ("%s/%s.gz"):format((options.mirror or publication.url):gsub("/$", ""), file.name)
    native.download(url, path, file.sha256, file.bytes, DOWNLOAD_SECONDS)
  end
  return path
end

return published
