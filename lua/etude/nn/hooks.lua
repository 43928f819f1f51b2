---Functions that run before and after a module's forward.
local errors = require("etude.errors")

local hooks = {}

---@class etude.HookHandle
---@field remove fun()

---The lists are replaced, never edited, so that a hook can remove itself while they are walked.
---@param module etude.Module
---@param side "before"|"after"
---@param edit fun(list: table[])
local function change(module, side, edit)
  local lists = rawget(module, "_hooks") or { before = {}, after = {} }
  lists = { before = lists.before, after = lists.after }
  lists[side] = table.move(lists[side], 1, #lists[side], 1, {})
  edit(lists[side])
  rawset(module, "_hooks", #lists.before + #lists.after > 0 and lists or nil)
end

---@param module etude.Module
---@param side "before"|"after"
---@param hook function
---@return etude.HookHandle
local function register(module, side, hook)
  if type(hook) ~= "function" then
    errors.fail("a hook must be a function, but is %s", errors.describe(hook))
  end
  local handle = { hook = hook, module = module }
  function handle.remove()
    change(handle.module, side, function(list)
      for index = #list, 1, -1 do
        if list[index] == handle then
          table.remove(list, index)
        end
      end
    end)
  end
  change(module, side, function(list)
    table.insert(list, handle)
  end)
  return handle
end

---The hook gets the module and the inputs. Whatever it returns replaces the inputs. The handle's
---`remove()` takes it off.
---@param module etude.Module
---@param hook fun(module: etude.Module, ...: any): ...
---@return etude.HookHandle
function hooks.register_before(module, hook)
  return register(module, "before", hook)
end

---The hook gets the module, the list of inputs and the outputs. Whatever it returns replaces the
---outputs. The handle's `remove()` takes it off.
---@param module etude.Module
---@param hook fun(module: etude.Module, inputs: any[], ...: any): ...
---@return etude.HookHandle
function hooks.register_after(module, hook)
  return register(module, "after", hook)
end

---Puts all of one module's hooks on another, after its own. Their handles still remove them.
---@param from etude.Module
---@param to etude.Module
function hooks.move(from, to)
  for side, handles in pairs(rawget(from, "_hooks") or {}) do
    change(to, side, function(list)
      for _, handle in ipairs(handles) do
        handle.module = to
        table.insert(list, handle)
      end
    end)
  end
  rawset(from, "_hooks", nil)
end

---@param values table
---@param ... any
---@return table
local function replaced_by(values, ...)
  return ... == nil and values or table.pack(...)
end

---@param module etude.Module
---@param ... any
---@return any ...
function hooks.forward(module, ...)
  local lists = rawget(module, "_hooks")
  local inputs = table.pack(...)
  for _, handle in ipairs(lists.before) do
    inputs = replaced_by(inputs, handle.hook(module, table.unpack(inputs, 1, inputs.n)))
  end
  local outputs = table.pack(module:forward(table.unpack(inputs, 1, inputs.n)))
  for _, handle in ipairs(lists.after) do
    outputs = replaced_by(outputs, handle.hook(module, inputs, table.unpack(outputs, 1, outputs.n)))
  end
  return table.unpack(outputs, 1, outputs.n)
end

return hooks
