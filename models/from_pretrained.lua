---A model with published weights, from a folder or from the Hugging Face hub.
local etude = require("etude")

---A model with published weights, in eval mode. Other options go to its family, as `dropout` does.
---@param source string
---@param options? table
---@return etude.Model
return function(source, options)
  return etude.hub.model(source, options)
end
