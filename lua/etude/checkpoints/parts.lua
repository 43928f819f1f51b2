---The parts of a checkpoint that several ranks have written. Each is a sealed safetensors file of
---whole tensors beside the checkpoint's own, which lists them, so any number of ranks can read it.
---A token in their names keeps them apart from those of an earlier save under the same name.
local class = require("etude.class")
local native = require("etude.native")

local parts = { KEY = "etude.parts" }

---@param path string The checkpoint's.
---@param token string
---@param rank integer
---@return string
function parts.path_of(path, token, rank)
  return ("%s.%s-%d.shard"):format(path, token, rank)
end

---@param name string Of any file.
---@return string? owner The name of the checkpoint that it is a part of.
---@return string? token
function parts.owner_of(name)
  return name:match("^(.+)%.(%x+)%-%d+%.shard$")
end

---@param path string The checkpoint's.
---@param kept_token? string
function parts.remove(path, kept_token)
  local folder, base = path:match("^(.*/)([^/]*)$")
  for name in pairs(native.folder_entries(folder)) do
    local owner, token = parts.owner_of(name)
    if owner == base and token ~= kept_token then
      os.remove(folder .. name)
    end
  end
end

---Reads like one file.
---@class etude.OpenParts: etude.Object
---@field files etude.Safetensors[]
---@field listed etude.StoredTensor[]
---@field places [etude.Safetensors, integer][]
---@overload fun(): etude.OpenParts
local OpenParts = class.new("OpenParts")

function OpenParts:init()
  self.files, self.listed, self.places = {}, {}, {}
end

---@param file etude.Safetensors
function OpenParts:list(file)
  for number, entry in ipairs(file:entries()) do
    table.insert(self.listed, entry)
    table.insert(self.places, { file, number })
  end
end

---@return etude.StoredTensor[]
function OpenParts:entries()
  return self.listed
end

---@param number integer
---@return etude.Tensor
function OpenParts:read(number)
  local place = self.places[number]
  return place[1]:read(place[2])
end

function OpenParts:__close()
  for _, file in ipairs(self.files) do
    local _ <close> = file
  end
end

---@param self etude.OpenParts
---@param path string
---@param listing string
---@return string? damage
local function open_part(self, path, listing)
  if not native.real_path(path) then
    return "it is missing"
  end
  local file, damage = native.open_safetensors(path)
  if not file then
    return damage
  end
  table.insert(self.files, file)
  local sealed, mismatch = file:verify()
  if not sealed or file:metadata()["etude.part_of"] ~= listing then
    return mismatch or "it is not the one that was written"
  end
  self:list(file)
end

---Verifies the parts, if there are any. Closing the result leaves `opened` open.
---@param opened etude.Safetensors
---@param path string
---@return etude.OpenParts? tensors Those of the file and of its parts.
---@return string? damage
function parts.open(opened, path)
  local all, listing = OpenParts(), opened:metadata()[parts.KEY]
  all:list(opened)
  local folder = listing and (native.real_path(path) or ""):match("^.*/")
  local is_listed = {}
  for name in (listing or ""):gmatch("[^/]+") do
    local damage = not folder and "only a file can have parts"
      or is_listed[name] and "it is listed twice"
      or open_part(all, folder .. name, listing)
    is_listed[name] = true
    if damage then
      local _ <close> = all
      return nil, ("%s: the checkpoint is damaged: its part %s: %s"):format(path, name, damage)
    end
  end
  return all
end

return parts
