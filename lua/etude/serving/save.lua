---etude.save_model: writes a model folder.
local contents = require("etude.serving.contents")
local folder = require("etude.serving.folder")
local native = require("etude.native")
local option = require("etude.option")

---@param path string
---@param model etude.Module
---@param options? table
local function save(path, model, options)
  option.check("save_model", "the folder", option.string({ required = true }), path)
  options = option.resolve("save_model", contents.OPTIONS, options)
  folder.write(path, contents.of(model, options))
end

return native.keeping_caller(save)
