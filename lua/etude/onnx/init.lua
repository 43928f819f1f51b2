---Writes a model as an ONNX file. docs/export.md describes it.
local Graph = require("etude.onnx.graph")
local disk = require("etude.disk")
local errors = require("etude.errors")
local etude = require("etude")
local messages = require("etude.onnx.messages")
local native = require("etude.native")
local on_close = require("etude.on_close")
local translate = require("etude.onnx.translate")

local onnx = {}

local METADATA_VERSION = "1"
local MOST_MESSAGE_BYTES = (1 << 31) - 1
-- So that a runtime can map the weights into memory.
local PAGE_BYTES = 4096

---@class etude.onnx.Weight
---@field name string
---@field dtype etude.Dtype
---@field shape integer[]
---@field elements string

---@param manifest etude.Manifest
---@return table<string, string>
local function metadata_of(manifest)
  local metadata = { ["etude.format"] = METADATA_VERSION }
  for _, name in ipairs({ "classes", "preprocessing", "max_length" }) do
    local value = manifest[name]
    if type(value) == "table" then
      local encoded, json = pcall(native.write_checkpoint_json, value)
      value = encoded and json or errors.fail("%s must be plain data, with text in UTF-8", name)
    end
    metadata[name] = value
  end
  return metadata
end

---@param graph etude.onnx.Graph
---@return etude.onnx.Weight[]
local function read_weights(graph)
  local weights = {}
  for index, weight in ipairs(graph.weights) do
    local _ <close> = etude.scope()
    local dtype = Graph.widened(weight.tensor:dtype())
    local elements = native.log_elements(weight.tensor:detach():to(dtype))
    weights[index] =
      { name = weight.name, dtype = dtype, shape = weight.tensor:shape(), elements = elements }
  end
  return weights
end

---@param pieces string[]
---@return integer
local function size_of(pieces)
  local size = 0
  for _, piece in ipairs(pieces) do
    size = size + #piece
  end
  return size
end

---The files stay in pieces, so that the weights are copied only once.
---@param graph etude.onnx.Graph
---@param metadata table<string, string>
---@param weights etude.onnx.Weight[]
---@param location? string The name of a second file, for the large weights.
---@return string[] model
---@return string[] data
local function lay_out(graph, metadata, weights, location)
  local model, data, offset = { "", table.concat(graph.fields) }, {}, 0
  for _, weight in ipairs(weights) do
    local name, dtype, shape, length = weight.name, weight.dtype, weight.shape, #weight.elements
    if location and length >= PAGE_BYTES then
      local place = { location = location, offset = offset, length = length }
      table.insert(model, messages.external_tensor(name, dtype, shape, place))
      table.insert(data, weight.elements)
      table.insert(data, ("\0"):rep(-length % PAGE_BYTES))
      offset = offset + length + -length % PAGE_BYTES
    else
      table.insert(model, messages.tensor_start(name, dtype, shape, length))
      table.insert(model, weight.elements)
    end
  end
  model[1] = messages.model_start(etude.info().version, metadata, size_of(model))
  return model, data
end

---An old model goes before its weights do, so that no model ever stands beside another's weights.
---@param path string
---@param model string[]
---@param data string[]
local function write_pair(path, model, data)
  local new_model, new_data = path .. ".part", path .. ".data.part"
  local _ <close> = on_close(function()
    os.remove(new_model)
    os.remove(new_data)
  end)
  native.write_whole_file(new_data, data)
  native.write_whole_file(new_model, model)
  os.remove(path)
  for _, move in ipairs({ { new_data, path .. ".data" }, { new_model, path } }) do
    local is_moved, failure = os.rename(move[1], move[2])
    if not is_moved then
      errors.fail("cannot write %s: %s", move[2], failure)
    end
  end
end

---@param path string
---@param contents etude.FolderContents
---@return etude.onnx.Graph
---@return table<string, string> metadata
local function prepare(path, contents)
  if path:find("/$") or disk.is_folder(path) then
    errors.fail("'%s' is a folder; give ONNX a file's name, such as model.onnx", path)
  end
  local graph, metadata = translate(contents.program), metadata_of(contents.manifest)
  native.check_writable(path)
  return graph, metadata
end

---Raises what `write` would refuse, and writes nothing.
---@param path string
---@param contents etude.FolderContents
function onnx.check(path, contents)
  prepare(path, contents)
end

---The file appears whole, or stays as it was.
---@param path string
---@param contents etude.FolderContents
---@param most_bytes? integer Past this size the weights go to PATH.data. Default: protobuf's limit.
function onnx.write(path, contents, most_bytes)
  local graph, metadata = prepare(path, contents)
  local weights = read_weights(graph)
  local model = lay_out(graph, metadata, weights)
  if size_of(model) <= (most_bytes or MOST_MESSAGE_BYTES) then
    native.write_whole_file(path, model)
  else
    write_pair(path, lay_out(graph, metadata, weights, path:match("[^/]*$") .. ".data"))
  end
end

return onnx
