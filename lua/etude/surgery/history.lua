---Which recorded surgeries each module has had.
local modules = require("etude.surgery.modules")
local on_close = require("etude.on_close")
local tables = require("etude.tables")

local history = {}

---@class etude.SurgeryStep
---@field name string
---@field options table
---@field path? string Of the submodule that it was applied to.

---@class etude.Operation
---@field name string
---@field options table
---@field key string The same for equal names and options.
---@field number? integer Orders those that are done.
---@field is_forgotten? boolean

---@alias etude.PlacedOperation { operation: etude.Operation, path: string }

---By the module that they were applied to, together with those that its parts had had by then: a
---later surgery may move or remove the part.
---@type table<etude.Module, etude.PlacedOperation[]>
local applied_to = setmetatable({}, { __mode = "k" })

---For each module, by key, those that were applied to it or to a module around it.
---@type table<etude.Module, table<string, etude.Operation>>
local passed_over = setmetatable({}, { __mode = "k" })

---@type etude.Operation[] Those in progress, since one may call another.
local running = {}

local finished = 0

---@param model etude.Module
---@return etude.PlacedOperation[]
function history.operations(model)
  local found, seen = {}, {}
  for name, module in model:named_modules() do
    for _, placed in ipairs(applied_to[module] or {}) do
      if not seen[placed.operation] and not placed.operation.is_forgotten then
        seen[placed.operation] = true
        local dot = name ~= "" and placed.path ~= "" and "." or ""
        found[#found + 1] = { operation = placed.operation, path = name .. dot .. placed.path }
      end
    end
  end
  table.sort(found, function(a, b)
    return a.operation.number < b.operation.number
  end)
  return found
end

---@param module etude.Module
---@param key string
---@return boolean
function history.has_had(module, key)
  local operation = passed_over[module] and passed_over[module][key]
  return operation ~= nil and not operation.is_forgotten
end

---@return boolean
function history.is_running()
  return running[1] ~= nil
end

---Whether the surgery in progress has been applied to this part of the model before.
---@param module etude.Module
---@return boolean
function history.is_repeating(module)
  return history.is_running() and history.has_had(module, running[#running].key)
end

---Runs a surgery, and notes it if it changes anything. One that another calls is left out of the
---record, since replaying the caller does it again.
---@param model etude.Module
---@param operation etude.Operation
---@param perform fun(): integer
---@return integer count
function history.run(model, operation, perform)
  local earlier, is_outermost = history.operations(model), not history.is_running()
  table.insert(running, operation)
  local _ <close> = on_close(function()
    table.remove(running)
  end)
  local count = perform()
  if count == 0 then
    return 0
  end

  for _, module in ipairs(model:modules()) do
    passed_over[module] = passed_over[module] or {}
    passed_over[module][operation.key] = operation
  end
  if is_outermost then
    finished = finished + 1
    operation.number = finished
    table.insert(earlier, { operation = operation, path = "" })
    applied_to[model] = earlier
  end
  return count
end

---The recorded surgeries of a model and of its parts, in order, as plain data.
---@param model etude.Module
---@return etude.SurgeryStep[]
function history.record(model)
  modules.check("surgery.record", model)
  local record = {}
  for index, placed in ipairs(history.operations(model)) do
    record[index] = {
      name = placed.operation.name,
      options = tables.deep_copy(placed.operation.options),
      path = placed.path ~= "" and placed.path or nil,
    }
  end
  return record
end

---Drops a surgery from the record, once the caller has undone it.
---@param model etude.Module
---@param name string
function history.forget(model, name)
  modules.check("surgery.forget", model)
  for _, module in ipairs(model:modules()) do
    for _, operation in pairs(passed_over[module] or {}) do
      operation.is_forgotten = operation.is_forgotten or operation.name == name
    end
  end
end

return history
