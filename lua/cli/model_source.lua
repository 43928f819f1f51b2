---The model that `predict`, `generate` and `export` are given.
local engine = require("etude.cli.engine")

local model_source = {}

---@param parser table
function model_source.declare(parser)
  parser:argument("model", "A model folder, or a Hugging Face name or folder."):argname("MODEL")
  engine.declare(parser)
end

---@param options { model: string, device?: string, threads?: integer }
---@param as_program boolean Whether a model folder's program will do.
---@return any model
function model_source.open(options, as_program)
  local etude = engine.start(options)
  if require("etude.serving.folder").is_ours(options.model) then
    return etude.load_model(options.model, { program = as_program })
  end
  return etude.models.from_pretrained(options.model)
end

return model_source
