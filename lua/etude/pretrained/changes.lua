---Finds what has been done to a model since its family built it, apart from training it.
local errors = require("etude.errors")
local etude = require("etude")
local tables = require("etude.tables")
local text = require("etude.logging.text")

local changes = {}

---Settings that change no output in evaluation.
local HARMLESS = { training = true, stream = true, momentum = true, p = true, dropout = true }
local ADAPTER_FIELD = "^lora_"

---@param value any
---@return string|function|nil shown Nil unless the value is a setting.
local function as_setting(value)
  for _, item in pairs(tables.is_plain(value) and value or { value }) do
    if type(item) == "table" or type(item) == "userdata" then
      return nil
    end
  end
  return type(value) == "function" and value or value and text.json(value) or nil
end

---@param module etude.Module
---@param original etude.Module
---@return string? change
local function changed_setting(module, original)
  for _, key in ipairs(tables.sorted_keys(tables.merge(original, module))) do
    local is_public = type(key) == "string" and not key:find("^_") and not key:find(ADAPTER_FIELD)
    local value = as_setting(module[key])
    if is_public and not HARMLESS[key] and value ~= as_setting(original[key]) then
      return ("has %s = %s"):format(
        key,
        type(value) == "string" and value or errors.describe(module[key])
      )
    end
  end
end

---@param module? etude.Module
---@param original? etude.Module
---@param is_root boolean Its fields are the user's to set, and only its `forward` matters.
---@return string? change Completes a sentence about the module.
local function change_of(module, original, is_root)
  if not module then
    return "has been removed"
  elseif not original then
    return ("is an added %s"):format(module.class_name)
  elseif rawget(module, "_hooks") then
    return "has a hook"
  end
  local mixins = etude.surgery.mixins(module)
  for _, mixin in ipairs(mixins) do
    if mixin.name ~= "LoRA" and not mixin.keeps_function then
      return "has " .. mixin.name
    end
  end
  if module.class_name ~= original.class_name then
    return ("is a %s in place of a %s"):format(module.class_name, original.class_name)
  elseif rawget(module, "forward") or not mixins[1] and module.forward ~= original.forward then
    return "has another forward"
  end
  return not is_root and changed_setting(module, original) or nil
end

---@param model etude.Module
---@return table<string, etude.Module>
local function modules_of(model)
  local by_name = {}
  for name, module in model:named_modules() do
    by_name[name] = module
  end
  return by_name
end

---@param model etude.Module
---@param slots etude.pretrained.Slot[]
---@return string? change
local function changed_tensor(model, slots)
  local tensors = model:state_dict()
  for _, slot in ipairs(slots) do
    local tensor = tensors[slot.name]
    if not tensor then
      return ("'%s' has been removed"):format(slot.name)
    elseif not tables.same_sizes(tensor:shape(), slot.shape) then
      return ("'%s' has become %s"):format(slot.name, tensor:describe())
    end
    tensors[slot.name] = nil
  end
  for _, name in ipairs(tables.sorted_keys(tensors)) do
    if not name:match("[^.]*$"):find(ADAPTER_FIELD) then
      return ("'%s' is an added tensor"):format(name)
    end
  end
end

---The first difference, in words. LoRA adapters count as none, since they can be merged.
---@param model etude.Module
---@param original etude.Module The family's, without its tensors.
---@param slots etude.pretrained.Slot[] Where those were.
---@return string?
function changes.find(model, original, slots)
  local modules, originals = modules_of(model), modules_of(original)
  for _, name in ipairs(tables.sorted_keys(tables.merge(modules, originals))) do
    local change = change_of(modules[name], originals[name], name == "")
    if change then
      return ("%s %s"):format(name == "" and "the model" or "'" .. name .. "'", change)
    end
  end
  return changed_tensor(model, slots)
end

return changes
