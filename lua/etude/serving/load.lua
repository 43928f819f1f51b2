---etude.load_model: the model of a model folder.
local errors = require("etude.errors")
local etude = require("etude")
local folder = require("etude.serving.folder")
local members = require("etude.nn.members")
local native = require("etude.native")
local tables = require("etude.tables")
local weights = require("etude.nn.weights")
local option = etude.option

local OPTIONS = {
  program = option.boolean({
    default = false,
    doc = "Run the stored program even for one of Etude's own models, which loads faster.",
  }),
}

---A model that is only its program.
---@class etude.TracedModel: etude.Model
---@field private _program etude.Program
local TracedModel = etude.model("TracedModel")

---@param contents etude.FolderContents
function TracedModel:init(contents)
  self._program = contents.program
  -- Behind a function, where the search for a module's members does not look.
  self._contents = function()
    return contents
  end
end

---@param batch etude.Batch
---@return any
function TracedModel:forward(batch)
  return self._program(batch)
end

function TracedModel.loss()
  errors.fail("a traced model only predicts; to train further, load a checkpoint in its recipe")
end

---@param path string
---@param contents etude.FolderContents
---@return any
local function untrained(path, contents)
  local manifest = contents.manifest
  local _ <close> =
    members.in_proportion_to(contents.tensors, path .. ": the options do not fit the weights")
  local model = etude.models[manifest.family](manifest.options)
  etude.surgery.replay(model, manifest.surgery or {})
  return model
end

---@param path string
---@param contents etude.FolderContents
---@return any
local function rebuilt(path, contents)
  local model, left = untrained(path, contents), tables.merge(contents.tensors)
  for _, weight in ipairs(weights.list(model)) do
    local name, tensor = weight.name, weight.tensor
    local given = left[name]
    if not given or not tables.same_sizes(given:shape(), tensor:shape()) then
      local shown = given and given:describe() or "missing"
      errors.fail("%s: '%s' must be %s, but is %s", path, name, tensor:describe(), shown)
    end
    tensor:detach():copy_(given)
    left[name] = nil
  end
  for _, name in ipairs(tables.sorted_keys(left)) do
    if not name:find("^constant%.%d+$") then
      errors.fail("%s: the %s has no place for '%s'", path, contents.manifest.family, name)
    end
  end
  return model
end

---The model of a model folder, in eval mode.
---@param path string
---@param options? { program?: boolean }
---@return etude.Model
local function load(path, options)
  option.check("load_model", "the folder", option.string({ required = true }), path)
  options = option.resolve("load_model", OPTIONS, options)
  local contents = folder.read(path)
  local manifest = contents.manifest
  local is_traced = options.program or not manifest.family
  local model = is_traced and TracedModel(contents) or rebuilt(path, contents)
  model.classes, model.preprocessing = manifest.classes, manifest.preprocessing
  model.tokenizer, model.max_length = contents.tokenizer, manifest.max_length
  return model:eval()
end

return native.keeping_caller(load)
