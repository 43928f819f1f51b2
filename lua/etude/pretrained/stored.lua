---The tensors in a model's safetensors files, read one at a time.
local class = require("etude.class")
local errors = require("etude.errors")
local native = require("etude.native")

---@class etude.pretrained.Entry: etude.StoredTensor
---@field file etude.Safetensors
---@field number integer

---@class etude.pretrained.Stored: etude.Object
---@field files etude.Safetensors[]
---@field entries table<string, etude.pretrained.Entry> By the name that Transformers or timm writes.
---@overload fun(): etude.pretrained.Stored
local Stored = class.new("Stored")

function Stored:init()
  self.files, self.entries = {}, {}
end

---@param path string
---@param usual_name? fun(name: string): string
function Stored:add(path, usual_name)
  local file, damage = native.open_safetensors(path)
  table.insert(self.files, file)
  damage = damage or file and select(2, file:verify())
  if damage then
    local start <close> = assert(io.open(path, "rb"))
    local is_pointer = (start:read(32) or ""):find("^version https://git%-lfs")
    errors.fail("%s", is_pointer and path .. " is a Git LFS pointer; run `git lfs pull`" or damage)
  end
  ---@cast file -nil
  for number, entry in ipairs(file:entries()) do
    local name = usual_name and usual_name(entry.name) or entry.name
    if self.entries[name] then
      errors.fail("%s: '%s' repeats the tensor '%s'", path, entry.name, self.entries[name].name)
    end
    ---@cast entry etude.pretrained.Entry
    entry.file, entry.number = file, number
    self.entries[name] = entry
  end
end

function Stored:__close()
  for _, file in ipairs(self.files) do
    local _ <close> = file
  end
end

return Stored
