---etude.export: writes a model in one of the formats that others can run.
local contents = require("etude.serving.contents")
local formats = require("etude.serving.formats")
local native = require("etude.native")
local option = require("etude.option")
local tables = require("etude.tables")
local together = require("etude.serving.together")

local OPTIONS = tables.merge(contents.OPTIONS, {
  format = option.choice({
    choices = tables.sorted_keys(formats),
    required = true,
    doc = "What to write.",
  }),
})

---Writes a model in a format that other programs run.
---@param path string
---@param model etude.Module
---@param options table
local function export(path, model, options)
  option.check("etude.export", "the path", option.string({ required = true }), path)
  options = option.resolve("etude.export", OPTIONS, options)
  together(formats[options.format].write, path, model, options)
end

return native.keeping_caller(export)
