---etude.save and etude.load: tensors by name, in a safetensors file.
local errors = require("etude.errors")
local native = require("etude.native")
local options = require("etude.checkpoints.options")
local parts = require("etude.checkpoints.parts")
local tables = require("etude.tables")

local tensors = {}

---@param name any
---@return boolean
local function is_valid_name(name)
  local is_text = type(name) == "string" and utf8.len(name) and not name:find("\0", 1, true)
  return is_text and name ~= "__metadata__" or false
end

---Writes tensors by name as safetensors. The file appears whole, or stays as it was. The same
---tensors give the same bytes.
---@param by_name table<string, etude.Tensor>
---@param path string
function tensors.save(by_name, path)
  if not tables.is_plain(by_name) or type(path) ~= "string" or path == "" then
    errors.fail(
      "save needs a table of tensors, such as model:state_dict(), and a path, but got %s and %s",
      errors.describe(by_name),
      errors.describe(path)
    )
  end
  local named = {}
  for index, name in ipairs(tables.sorted_keys(by_name)) do
    local tensor = by_name[name]
    if not is_valid_name(name) then
      errors.fail("save: a name must be UTF-8 text, and not %s", errors.describe(name))
    elseif not native.functions.is_tensor(tensor) then
      errors.fail("save: '%s' must be a tensor, but is %s", name, errors.describe(tensor))
    end
    named[index] = { name = name, tensor = tensor }
  end

  local snapshot = native.snapshot_tensors(path, named, {})
  local failure = snapshot:write(path, options.SAVER.timeout.default):finish()
  if failure then
    errors.fail("%s", failure)
  end
end

---@param file etude.Safetensors|etude.OpenParts
---@return table<string, etude.Tensor>
function tensors.read_all(file)
  local by_name = {}
  for number, entry in ipairs(file:entries()) do
    by_name[entry.name] = file:read(number)
  end
  return by_name
end

---The tensors of a safetensors file, by name.
---@param path string
---@return table<string, etude.Tensor>
function tensors.load(path)
  local file <close>, damage = native.open_safetensors(path)
  damage = damage or file and select(2, file:verify())
  if damage then
    errors.fail("%s", damage)
  end
  ---@cast file -nil
  local all <close>, part_damage = parts.open(file, path)
  if not all then
    errors.fail("%s", part_damage)
  end
  ---@cast all -nil
  return tensors.read_all(all)
end

return tensors
