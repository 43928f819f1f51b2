---Finds the modules, parameters and buffers inside a module, under their dotted names.
local errors = require("etude.errors")
local native = require("etude.native")
local on_close = require("etude.on_close")
local revisits = require("etude.revisits")
local tables = require("etude.tables")

local members = {}

local DEEPEST = 4096
local ADVICE = "give such data a metatable, which keeps the search for layers out of it"

---Counts the surgeries on any model, so that whoever holds a list of members knows to look again.
members.revision = 0

function members.note_surgery()
  members.revision = members.revision + 1
end

---@alias etude.Role "module"|"parameter"|"buffer"

---@class etude.Member
---@field name string
---@field value any
---@field role etude.Role
---@field holder table The module or plain table that has it, under `key`.
---@field key any
---@field depth integer How many modules are around it.
---@field repeated boolean It came earlier under another name.

---@type table<etude.Tensor, etude.Role>
local roles = setmetatable({}, { __mode = "k" })

---@type { left: integer, message: string }?
local allowance

---For the rest of a block, making far more parameters and buffers than are stored is an error, so
---that a damaged size builds no million layers. Surgery may make and drop a few.
---@param stored table<string, any> The tensors of a file, by name.
---@param message string
---@return table guard For a <close> variable.
function members.in_proportion_to(stored, message)
  local outer = allowance
  allowance = { left = 8 * #tables.sorted_keys(stored) + 64, message = message }
  return on_close(function()
    allowance = outer
  end)
end

---Gives the role to the tensor itself, which nobody else may use.
---@param tensor etude.Tensor
---@param role etude.Role
---@return etude.Tensor
function members.adopt(tensor, role)
  roles[tensor] = role
  return tensor
end

---@param tensor etude.Tensor
---@param role etude.Role
---@return etude.Tensor
function members.mark(tensor, role)
  if not native.functions.is_tensor(tensor) then
    errors.fail("a %s must be a tensor, but is %s", role, errors.describe(tensor))
  end
  if allowance and allowance.left == 0 then
    errors.fail("%s", allowance.message)
  elseif allowance then
    allowance.left = allowance.left - 1
  end
  return members.adopt(tensor:detach():clone():keep(), role)
end

---@param value any
---@return etude.Role?
function members.role_of(value)
  if type(value) == "table" then
    return rawget(value, "_order") and "module" or nil
  end
  -- Remembered, so that it is still a parameter once it is frozen.
  if type(value) == "userdata" and not roles[value] and native.is_trainable_leaf(value) then
    roles[value] = "parameter"
  end
  return roles[value]
end

---A module's positions come first, then its fields in the order of their first assignment.
---@param holder table
---@return any[]
local function keys_of(holder)
  local order = rawget(holder, "_order")
  if not order then
    local relevant = {}
    for key, value in pairs(holder) do
      relevant[key] = (tables.is_plain(value) or members.role_of(value)) and true or nil
    end
    return tables.sorted_keys(relevant)
  end

  local keys = {}
  for position = 1, rawlen(holder) do
    keys[position] = position
  end
  return table.move(order, 1, #order, #keys + 1, keys)
end

---Lua cannot see a field being assigned again. So this is where a plain tensor that has replaced a
---buffer becomes one, and where one that has replaced a parameter is refused.
---@param holder table
---@param key any
---@return etude.Role?
local function role_in(holder, key)
  local value, first_roles = rawget(holder, key), rawget(holder, "_first_roles")
  local role = members.role_of(value)
  if role or not first_roles or not native.functions.is_tensor(value) then
    return role
  elseif first_roles[key] == "parameter" then
    errors.fail(
      "a plain tensor has replaced %s's parameter '%s', and would never be trained; "
        .. "assign nn.Parameter(tensor), or :copy_() into the old one",
      holder.class_name,
      key
    )
  end
  return first_roles[key] == "buffer" and "buffer" or nil
end

---Lists the members, parents before their children. A plain table in a field is looked into, so
---that no layer kept in a list goes untrained. Positions are named from 0, as in model files.
---@param root etude.Module
---@param shallow? boolean Stops at the root's own children.
---@return etude.Member[]
function members.list(root, shallow)
  local found, seen, open = {}, {}, {}
  local may_visit = revisits.counter()

  local function search(holder, prefix, depth, nesting)
    if nesting > DEEPEST then
      errors.fail("the tables of a module are nested more than %d deep; %s", DEEPEST, ADVICE)
    end
    open[holder] = true
    for _, key in ipairs(keys_of(holder)) do
      local value = rawget(holder, key)
      local role = role_in(holder, key)
      if (role == "module" or tables.is_plain(value)) and not may_visit(value) then
        revisits.refuse("a module", ADVICE)
      elseif (role or tables.is_plain(value)) and not open[value] then
        local name = prefix .. (math.type(key) == "integer" and key - 1 or tostring(key))
        if role then
          local identity = role == "module" and value or native.identity(value)
          found[#found + 1] = {
            name = name,
            value = value,
            role = role,
            holder = holder,
            key = key,
            depth = depth,
            repeated = seen[identity] or false,
          }
          seen[identity] = true
        end
        if not role or (role == "module" and not shallow) then
          search(value, name .. ".", role and depth + 1 or depth, nesting + 1)
        end
      end
    end
    open[holder] = nil
  end

  search(root, "", 1, 0)
  return found
end

return members
