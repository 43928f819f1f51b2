---A model with published weights, from a folder or from the Hugging Face hub.
local etude = require("etude")

---@param source string
---@param options? table
---@return etude.Model
return function(source, options)
  return etude.hub.model(source, options)
end
