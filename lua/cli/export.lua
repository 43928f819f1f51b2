---`etude export`: writes a model for other programs to run.
local failure = require("etude.cli.failure")
local model_source = require("etude.cli.model_source")

local export = { summary = "Write a model as ONNX, or as a folder for Transformers." }

---@param parser table
function export.declare(parser)
  model_source.declare(parser)
  parser:argument("target", "The file or the folder to write."):argname("TARGET")
  parser
    :option("--format", "Default: onnx if TARGET ends in .onnx, and otherwise transformers.")
    :choices({ "onnx", "transformers", "etude" })
end

---@param options { model: string, target: string, format?: string }
function export.execute(options)
  local format = options.format
    or options.target:lower():find("%.onnx$") and "onnx"
    or "transformers"
  local model = model_source.open(options, format == "onnx" and "program" or "module")
  if format == "transformers" and not model.family then
    failure.fail("Transformers has no class for a model of your own; export it as ONNX")
  end
  require("etude").export(options.target, model, { format = format })
end

return export
