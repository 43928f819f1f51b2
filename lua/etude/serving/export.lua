---etude.export: writes a model in one of the formats that others can run.
local contents = require("etude.serving.contents")
local folder = require("etude.serving.folder")
local native = require("etude.native")
local option = require("etude.option")
local tables = require("etude.tables")

---@type table<string, fun(path: string, model: any, options: table)>
local WRITERS = {
  etude = function(path, model, options)
    folder.write(path, contents.of(model, options))
  end,
  onnx = function(path, model, options)
    require("etude.onnx").write(path, contents.of(model, options))
  end,
  transformers = function(path, model, options)
    require("etude.pretrained.export").transformers(model, path, contents.carried(model, options))
  end,
}

local OPTIONS = tables.merge(contents.OPTIONS, {
  format = option.choice({ choices = tables.sorted_keys(WRITERS), required = true }),
})

---@param path string
---@param model etude.Module
---@param options table
local function export(path, model, options)
  option.check("etude.export", "the path", option.string({ required = true }), path)
  options = option.resolve("etude.export", OPTIONS, options)
  WRITERS[options.format](path, model, options)
end

return native.keeping_caller(export)
