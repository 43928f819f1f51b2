---The formats that a model can be exported in.
local contents = require("etude.serving.contents")
local folder = require("etude.serving.folder")

---Both take the options that `contents.OPTIONS` declares.
---@class etude.ExportFormat
---@field write fun(path: string, model: any, options: table)
---@field check fun(path: string, model: any, options: table) Raises what `write` would refuse.

---@type table<string, etude.ExportFormat>
local formats = { etude = {}, onnx = {}, transformers = {} } ---@diagnostic disable-line: missing-fields

function formats.etude.write(path, model, options)
  folder.write(path, contents.of(model, options))
end

function formats.etude.check(path, model, options)
  folder.check(path, contents.of(model, options))
end

function formats.onnx.write(path, model, options)
  require("etude.onnx").write(path, contents.of(model, options))
end

function formats.onnx.check(path, model, options)
  require("etude.onnx").check(path, contents.of(model, options))
end

function formats.transformers.write(path, model, options)
  require("etude.pretrained.export").transformers(model, path, contents.carried(model, options))
end

function formats.transformers.check(path, model, options)
  require("etude.pretrained.export").check(model, path, contents.carried(model, options))
end

return formats
