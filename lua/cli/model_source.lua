---The model that `predict`, `generate` and `export` are given.
local engine = require("etude.cli.engine")

local model_source = {}

---@param parser table
function model_source.declare(parser)
  parser:argument("model", "A model folder, or a Hugging Face name or folder."):argname("MODEL")
  engine.declare(parser)
end

---A program takes images of one size, but Etude's own convolutional families take any.
---@param model any
---@return boolean
local function reads_images_of_any_size(model)
  local preprocessing = model.preprocessing or {}
  return preprocessing.kind == "image" and preprocessing.size ~= nil
end

---@param options { model: string, device?: string, threads?: integer }
---@param as_program boolean Whether a model folder's program will do.
---@return any model
function model_source.open(options, as_program)
  local etude = engine.start(options)
  if require("etude.serving.folder").is_ours(options.model) then
    local model = etude.load_model(options.model, { program = as_program })
    if as_program and reads_images_of_any_size(model) then
      return etude.load_model(options.model)
    end
    return model
  end
  return etude.models.from_pretrained(options.model)
end

return model_source
