---etude.save_model: writes a model folder.
local contents = require("etude.serving.contents")
local formats = require("etude.serving.formats")
local native = require("etude.native")
local option = require("etude.option")
local together = require("etude.serving.together")

---Writes a model folder.
---@param path string
---@param model etude.Module
---@param options? table
local function save(path, model, options)
  option.check("save_model", "the folder", option.string({ required = true }), path)
  options = option.resolve("save_model", contents.OPTIONS, options)
  together(formats.etude.write, path, model, options)
end

return native.keeping_caller(save)
