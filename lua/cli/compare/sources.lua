---The Lua files that a recipe loads. A stored result holds only while they stay as they were.
local files = require("etude.cli.compare.files")

local sources = {}

---Stands for the recipe's folder, so that results move with it.
local BESIDE = "{recipe}/"

---@param recipe string
---@return table<string, string> digests By path. It grows as files are loaded.
function sources.watch(recipe)
  local digests, folder = {}, files.folder_of(recipe) .. "/"

  ---@param path any
  local function note(path)
    if type(path) == "string" and path:find("%.lua$") then
      local name = path:sub(1, #folder) == folder and BESIDE .. path:sub(#folder + 1) or path
      digests[name] = digests[name] or files.digest(path)
    end
  end

  for index, search in ipairs(package.searchers) do
    package.searchers[index] = function(name)
      local loader, path = search(name)
      note(path)
      return loader, path
    end
  end
  for _, name in ipairs({ "dofile", "loadfile" }) do
    local load_file = _G[name]
    _G[name] = function(path, ...)
      note(path)
      return load_file(path, ...)
    end
  end
  return digests
end

---@param digests table<string, string>
---@param recipe string
---@return boolean
function sources.are_unchanged(digests, recipe)
  for name, digest in pairs(digests) do
    local is_beside = name:sub(1, #BESIDE) == BESIDE
    local path = is_beside and files.folder_of(recipe) .. name:sub(#BESIDE) or name
    if files.digest(path) ~= digest then
      return false
    end
  end
  return true
end

return sources
