---Builds a model whose tensors are about to be replaced, or are not wanted at all.
---
---Building only puts the drawing of the weights on the tape. The planner drops what nothing holds,
---so a tensor that is released before the tape runs is never drawn and takes no memory.
local etude = require("etude")
local members = require("etude.nn.members")

local slots = {}

---A field that holds a parameter or a buffer, and what it takes.
---@class etude.pretrained.Slot
---@field name string
---@field module etude.Module
---@field key string
---@field role etude.Role
---@field shape integer[]
---@field dtype etude.Dtype
---@field format etude.MemoryFormat

---@param model etude.Module
---@return etude.pretrained.Slot[]
local function slots_of(model)
  local found = {}
  for prefix, module in model:named_modules() do
    for _, key in ipairs(module._order) do
      local tensor = module[key]
      local role = members.role_of(tensor)
      if role and role ~= "module" then
        found[#found + 1] = {
          name = prefix == "" and key or prefix .. "." .. key,
          module = module,
          key = key,
          role = role,
          shape = tensor:shape(),
          dtype = tensor:dtype(),
          format = tensor:is_contiguous() and "row_major" or "channels_last",
        }
      end
    end
  end
  return found
end

---@param family string
---@param options table
---@param is_drawn? fun(name: string): boolean Which tensors stay; the other fields are emptied.
---@return etude.Model model
---@return etude.pretrained.Slot[] emptied
---@return string[] drawn
function slots.build(family, options, is_drawn)
  etude.flush() -- so that the tape has room
  local model = etude.scope(etude.models[family], options)
  local emptied, drawn = {}, {}
  for _, slot in ipairs(slots_of(model)) do
    if is_drawn and is_drawn(slot.name) then
      drawn[#drawn + 1] = slot.name
    else
      local _ <close> = slot.module[slot.key]
      slot.module[slot.key] = nil
      emptied[#emptied + 1] = slot
    end
  end
  return model, emptied, drawn
end

---The slot takes the tensor itself, unless its type or its layout must change.
---@param slot etude.pretrained.Slot
---@param tensor etude.Tensor
function slots.fill(slot, tensor)
  local own = tensor:to(slot.dtype):contiguous(slot.format):detach():keep()
  slot.module[slot.key] = members.adopt(own, slot.role):requires_grad(slot.role == "parameter")
end

return slots
