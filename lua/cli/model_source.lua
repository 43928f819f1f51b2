---The model that `predict`, `generate` and `export` are given.
local engine = require("etude.cli.engine")
local failure = require("etude.cli.failure")

local model_source = {}

---@param parser table
function model_source.declare(parser)
  parser:argument("model", "A model folder, or a Hugging Face name or folder."):argname("MODEL")
  engine.declare(parser)
end

---@param preprocessing? table
---@return boolean
local function reads_images_of_any_size(preprocessing)
  local reads_images = preprocessing and preprocessing.kind == "image"
  return reads_images and not require("etude.data.chain")(preprocessing):is_uniform(false) or false
end

---A program loads faster and needs none of a recipe's surgeries, but takes images of one size.
---@param path string
---@return any model
local function for_any_input(path)
  local etude = require("etude")
  local manifest = require("etude.serving.folder").manifest(path)
  if manifest.family and reads_images_of_any_size(manifest.preprocessing) then
    local is_rebuilt, model = pcall(etude.load_model, path)
    if is_rebuilt then
      return model
    end
  end
  return etude.load_model(path, { program = true })
end

---@param options { model: string, device?: string, threads?: integer }
---@param form "program"|"module"|"either" What a model folder is to give.
---@return any model
function model_source.open(options, form)
  local etude, source = engine.start(options), options.model
  if source:find("^[./]") and not etude.hub.is_folder(source) then
    failure.usage(("there is no folder '%s'"):format(source))
  elseif not require("etude.serving.folder").is_ours(source) then
    return etude.models.from_pretrained(source)
  elseif form == "either" then
    return for_any_input(source)
  end
  return etude.load_model(source, { program = form == "program" })
end

return model_source
