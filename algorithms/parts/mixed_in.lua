local surgery = require("etude").surgery

---The modules of a model that have a mixin, whoever gave it to them.
---@param model etude.Module
---@param mixin etude.Mixin
---@return any[]
return function(model, mixin)
  local found = {}
  for _, module in ipairs(model:modules()) do
    if surgery.has(module, mixin) then
      table.insert(found, module)
    end
  end
  return found
end
