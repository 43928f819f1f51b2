---Writes a model as a folder that Transformers' Auto classes load.
local changes = require("etude.pretrained.changes")
local errors = require("etude.errors")
local etude = require("etude")
local native = require("etude.native")
local processors = require("etude.pretrained.processors")
local slots = require("etude.pretrained.slots")
local tables = require("etude.tables")
local whole_folder = require("etude.pretrained.whole_folder")
local option = etude.option

local export = {}

local FAMILIES = { gpt2 = true, bert = true, vit = true, resnet = true }
local FILES = {
  "config.json",
  "model.safetensors",
  "preprocessor_config.json",
  "tokenizer.json",
  "tokenizer_config.json",
}
local FILES_KEY, WRITE_SECONDS = "etude.files", 3600
local CARRIED =
  { classes = option.list(), preprocessing = option.table(), tokenizer = option.any() }

---The model's options, as its head now is: it may have been replaced by hand, or untied.
---@param model table
---@param format etude.pretrained.Format
---@return table
local function options_of(model, format)
  local options, head = tables.merge(model.options), format.head and model[format.head]
  options.num_classes = head and head.out_features or options.num_classes
  options.class_weights = nil
  if options.tie_embeddings ~= nil then
    options.tie_embeddings = model.lm_head == nil
  end
  return options
end

---@param config table
---@param count integer
---@param classes? string[]
local function add_labels(config, count, classes)
  if classes and #classes ~= count then
    errors.fail("the model has %d outputs, but names %d classes", count, #classes)
  end
  config.id2label, config.label2id = {}, {}
  for label = 0, count - 1 do
    local name = classes and tostring(classes[label + 1]) or "LABEL_" .. label
    if not utf8.len(name) or name:find("\0", 1, true) then
      errors.fail("the name of class %d is not UTF-8 text", label)
    end
    config.id2label[tostring(label)], config.label2id[name] = name, label
  end
end

---A tensor of the model, with its layer's adapter added if it has one.
---@param state table<string, etude.Tensor>
---@param layers table<string, table>
---@param name string
---@return etude.Tensor
local function merged(state, layers, name)
  local layer, tensor = layers[name:match("^(.*)%.weight$")], state[name]
  if not (layer and layer.lora_A) then
    return tensor
  end
  local update = layer.lora_B:flatten(2):matmul(layer.lora_A:flatten(2)) * layer.lora_scale
  return tensor + update:reshape(tensor:shape())
end

---@param model etude.Module
---@param format etude.pretrained.Format
---@param own etude.pretrained.Slot[]
---@return etude.NamedTensor[]
local function stored_tensors(model, format, own)
  local state, layers, stored = model:state_dict(), {}, {}
  for name, layer in model:named_modules() do
    layers[name] = layer
  end
  for _, slot in ipairs(own) do
    local tensor, names = merged(state, layers, slot.name), format.stored_names(slot.name)
    if format.is_transposed and format.is_transposed(slot.name) then
      tensor = tensor:t()
    end
    local parts = #names > 1 and tensor:split(#tensor // #names) or { tensor }
    for index, name in ipairs(names) do
      stored[#stored + 1] = { name = name, tensor = parts[index] }
    end
  end
  return stored
end

---@param path string
---@param model etude.Module
---@param plan etude.pretrained.Export
---@param files string
local function write_weights(path, model, plan, files)
  local _ <close> = etude.no_grad()
  local _ <close> = etude.autocast("float32")
  local tensors = etude.scope(stored_tensors, model, plan.format, plan.slots)
  local snapshot = native.snapshot_tensors(path, tensors, { "format", "pt", FILES_KEY, files })
  local failure = snapshot:write(path, WRITE_SECONDS):finish()
  if failure then
    errors.fail("%s", failure)
  end
end

---@param path string
---@param value table
local function write_json(path, value)
  native.write_whole_file(path, native.write_checkpoint_json(value) .. "\n")
end

---An export lists its files in the header of its weights, which Transformers drops when it saves.
---@type etude.OwnFiles
local function own_files(folder)
  local path = folder .. "/model.safetensors"
  local weights <close> = native.real_path(path) and native.open_safetensors(path)
  local listed, found = weights and weights:metadata()[FILES_KEY], {}
  for _, name in ipairs(listed and FILES or {}) do
    found[#found + 1] = (" " .. listed .. " "):find(" " .. name .. " ", 1, true) and name or nil
  end
  return listed and found
end

---@class etude.pretrained.Export
---@field format etude.pretrained.Format
---@field slots etude.pretrained.Slot[]
---@field config table
---@field processor? table
---@field tokenizer? any

---@param model etude.Module
---@return string # For a message, after the model's name.
local function surgeries_of(model)
  local names = {}
  for index, step in ipairs(etude.surgery.record(model)) do
    names[index] = step.name
  end
  return names[1] and " after " .. table.concat(names, " and ") or ""
end

---@param model any
---@param folder string
---@param carried? table
---@return etude.pretrained.Export
local function prepare(model, folder, carried)
  option.check("export", "the folder", option.string({ required = true }), folder)
  carried = option.resolve("export", CARRIED, carried)
  if not (etude.nn.is_instance(model, etude.nn.Module) and FAMILIES[model.family]) then
    local family = type(model) == "table" and rawget(model, "family")
    errors.fail(
      "only gpt2, bert, vit and resnet can be exported for Transformers, and this is %s; try ONNX",
      family or errors.describe(model)
    )
  end
  local format = require("etude.pretrained.formats." .. model.family)
  local options, tokenizer = options_of(model, format), carried.tokenizer or model.tokenizer
  local config = format.config_of(options, tokenizer)
  if options.num_classes then
    add_labels(config, options.num_classes, carried.classes or model.classes)
  end
  local original, own = native.with_random_place(0, slots.build, model.family, options)
  local change = changes.find(model, original, own)
  if change then
    local message = "Transformers cannot express this %s%s: %s; try ONNX"
    errors.fail(message, model.family, surgeries_of(model), change)
  end
  local preprocessing = carried.preprocessing or model.preprocessing
  return {
    format = format,
    slots = own,
    config = config,
    processor = format.processor and preprocessing and processors.config_of(preprocessing),
    tokenizer = tokenizer,
  }
end

---Raises what `export.transformers` would refuse, and writes nothing.
---@param model any
---@param folder string
---@param carried? table
function export.check(model, folder, carried)
  prepare(model, folder, carried)
  whole_folder.check(folder, own_files)
end

---The model does not change. The folder appears whole, and may replace only an earlier export.
---@param model any A GPT-2, BERT, ViT or ResNet.
---@param folder string
---@param carried? table Its classes, preprocessing and tokenizer go before the model's.
function export.transformers(model, folder, carried)
  local plan = prepare(model, folder, carried)
  whole_folder.write(folder, own_files, function(staging)
    local files = "model.safetensors config.json"
    write_json(staging .. "/config.json", plan.config)
    if plan.processor then
      write_json(staging .. "/preprocessor_config.json", plan.processor)
      files = files .. " preprocessor_config.json"
    end
    if plan.tokenizer then
      plan.tokenizer:save(staging)
      files = files .. " tokenizer.json tokenizer_config.json"
    end
    write_weights(staging .. "/model.safetensors", model, plan, files)
  end)
end

return export
