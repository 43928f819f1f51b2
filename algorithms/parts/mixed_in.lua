local etude = require("etude")
local nn, surgery = etude.nn, etude.surgery

---The modules of a model that have a mixin, whoever gave it to them.
---@param model etude.Module
---@param mixin etude.Mixin
---@param class? table Only those of this class.
---@return any[]
return function(model, mixin, class)
  local found = {}
  for _, module in ipairs(model:modules()) do
    if surgery.has(module, mixin) and nn.is_instance(module, class or nn.Module) then
      table.insert(found, module)
    end
  end
  return found
end
