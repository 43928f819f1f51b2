---The files of a model folder. docs/model-folders.md describes them.
local Program = require("etude.program")
local disk = require("etude.disk")
local errors = require("etude.errors")
local etude = require("etude")
local hub = require("etude.hub")
local native = require("etude.native")
local tables = require("etude.tables")
local whole_folder = require("etude.pretrained.whole_folder")
local option = etude.option

local folder = {}

local FORMAT, VERSION = "etude-model", 1
local MANIFEST, PROGRAM, WEIGHTS = "etude.json", "program.json", "model.safetensors"
local MOST_JSON_BYTES, WRITE_SECONDS = 256 << 20, 3600

folder.CLASSES = option.list_of(option.string(), { doc = "The names of the labels, from label 0." })

local FIELDS = {
  family = option.string(),
  options = option.table(),
  surgery = option.table(),
  classes = folder.CLASSES,
  classifies = option.boolean({ default = false }),
  preprocessing = option.table(),
  tokenizer = option.string(),
  max_length = option.integer({ min = 1 }),
}

---@class etude.Manifest
---@field family? string
---@field options? table
---@field surgery? etude.SurgeryStep[]
---@field classes? string[]
---@field classifies boolean Whether the output's second axis holds the logits of classes.
---@field preprocessing? table
---@field tokenizer? string Its digest.
---@field max_length? integer

---@class etude.FolderContents
---@field manifest etude.Manifest
---@field program etude.Program
---@field tensors table<string, etude.Tensor> The weights, and the program's other constants.
---@field tokenizer? any

---@param path string
---@param tensors table<string, etude.Tensor>
---@return etude.Snapshot
local function copy_tensors(path, tensors)
  local named = {}
  for index, name in ipairs(tables.sorted_keys(tensors)) do
    local allowed = name:find("^constant%.%d+$") and "any" or "mask"
    named[index] = { name = name, tensor = tensors[name], allowed = allowed }
  end
  return native.snapshot_tensors(path, named, { "format", "pt" })
end

---@param path string
---@return etude.Manifest
local function read_manifest(path)
  local found, problem = native.parse_checkpoint_json(disk.read_text(path, MOST_JSON_BYTES))
  if problem then
    errors.fail("%s %s", path, problem)
  elseif type(found) ~= "table" or found.format ~= FORMAT or not math.type(found.version) then
    errors.fail("%s does not describe a model of Etude's", path)
  elseif found.version > VERSION then
    errors.fail("%s is of format %s, which needs a newer Etude", path, found.version)
  end
  found.format, found.version = nil, nil
  return option.resolve(path, FIELDS, found)
end

---@param path string
---@return boolean
function folder.is_ours(path)
  return hub.is_folder(path) and hub.has(path, MANIFEST)
end

---@type etude.OwnFiles
local function own_files(path)
  if not folder.is_ours(path) then
    return nil
  elseif read_manifest(path .. "/" .. MANIFEST).tokenizer then
    return { MANIFEST, PROGRAM, WEIGHTS, "tokenizer.json", "tokenizer_config.json" }
  end
  return { MANIFEST, PROGRAM, WEIGHTS }
end

---@param manifest etude.Manifest
---@return string
local function manifest_json(manifest)
  local stored = tables.merge(manifest, { format = FORMAT, version = VERSION })
  tables.check_unfolded_size(stored, "save_model: the model's description")
  local encoded, json = pcall(native.write_checkpoint_json, stored)
  if not encoded then
    local needed = "classes and preprocessing must be plain data, with text in UTF-8"
    errors.fail("save_model: %s (%s)", needed, json)
  end
  return json
end

---Raises what `write` would refuse, and writes nothing.
---@param path string
---@param contents etude.FolderContents
function folder.check(path, contents)
  manifest_json(contents.manifest)
  whole_folder.check(path, own_files)
end

---What its three files hold.
---@param path string For messages.
---@param contents etude.FolderContents
---@return string manifest
---@return string program
---@return etude.Snapshot weights
function folder.encode(path, contents)
  local manifest = manifest_json(contents.manifest) .. "\n"
  return manifest,
    contents.program.json .. "\n",
    copy_tensors(path .. "/" .. WEIGHTS, contents.tensors)
end

---The folder appears whole, or stays as it was.
---@param path string
---@param contents etude.FolderContents
function folder.write(path, contents)
  local manifest, program, weights = folder.encode(path, contents)
  whole_folder.write(path, own_files, function(staging)
    local failure = weights:write(staging .. "/" .. WEIGHTS, WRITE_SECONDS):finish()
    if failure then
      errors.fail("%s", failure)
    end
    native.write_whole_file(staging .. "/" .. PROGRAM, program)
    native.write_whole_file(staging .. "/" .. MANIFEST, manifest)
    if contents.tokenizer then
      contents.tokenizer:save(staging)
    end
  end)
end

---@param path string
---@param program etude.Program
local function check_weights(path, program)
  for _, constant in ipairs(program:description().constants or {}) do
    local tensor, sizes = program.constants[constant.name], {}
    for axis, size in ipairs(constant.shape or {}) do
      sizes[axis] = tostring(size)
    end
    local wanted = ("%s[%s]"):format(constant.type, table.concat(sizes, ", "))
    if not tensor or tensor:describe() ~= wanted then
      local found = tensor and tensor:describe() or "missing"
      errors.fail("%s: '%s' must be %s, but is %s", path, constant.name, wanted, found)
    end
  end
end

---@param path string
---@return etude.Manifest
function folder.manifest(path)
  if not folder.is_ours(path) then
    errors.fail("'%s' is no model folder: it has no %s", path, MANIFEST)
  end
  return read_manifest(path .. "/" .. MANIFEST)
end

---@param path string
---@return etude.FolderContents
function folder.read(path)
  local manifest = folder.manifest(path)
  local tokenizer = manifest.tokenizer and etude.Tokenizer.from_pretrained(path)
  if tokenizer and tokenizer:digest() ~= manifest.tokenizer then
    errors.fail("the tokenizer in '%s' is not the one that the model was saved with", path)
  end
  local tensors, program_path = etude.load(path .. "/" .. WEIGHTS), path .. "/" .. PROGRAM
  local program = Program(disk.read_text(program_path, MOST_JSON_BYTES), tensors, program_path)
  check_weights(path .. "/" .. WEIGHTS, program)
  return { manifest = manifest, program = program, tensors = tensors, tokenizer = tokenizer }
end

return folder
