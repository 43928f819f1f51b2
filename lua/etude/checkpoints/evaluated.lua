---The weights that a run evaluates. They differ from those that it trains where an algorithm has the
---field `evaluated_weights`.
local members = require("etude.nn.members")
local native = require("etude.native")
local on_close = require("etude.on_close")
local tables = require("etude.tables")

local evaluated = {}

---@param path string Of a tensor in a run's state.
---@return boolean
function evaluated.is_tensor_of(path)
  return path:find("^algorithms/[^/]+/evaluated_weights/") ~= nil
end

---@param a any
---@param b any
---@return boolean
local function are_alike(a, b)
  return native.functions.is_tensor(a)
    and native.functions.is_tensor(b)
    and tables.same_sizes(a:shape(), b:shape())
end

---@param root table
---@return table<string, any>
local function offered_by_algorithms(root)
  local algorithms, offered = type(root.algorithms) == "table" and root.algorithms or {}, {}
  for _, key in ipairs(tables.sorted_keys(algorithms)) do
    local saved = algorithms[key]
    if type(saved) == "table" and type(saved.evaluated_weights) == "table" then
      offered = tables.merge(offered, saved.evaluated_weights)
    end
  end
  return offered
end

---@param root table A run's state.
---@param model etude.Module Shows the ties: an algorithm keeps a tied weight under its first name.
---@return table<string, etude.Tensor>?
function evaluated.weights(root, model)
  local offered = offered_by_algorithms(root)
  if next(offered) == nil or type(root.model) ~= "table" then
    return root.model
  end

  local first_names = {}
  for _, member in ipairs(members.list(model)) do
    if member.role ~= "module" then
      local identity = native.identity(member.value)
      first_names[identity] = first_names[identity] or member.name
      offered[member.name] = offered[member.name] or offered[first_names[identity]]
    end
  end

  local weights = {}
  for name, trained in pairs(root.model) do
    weights[name] = are_alike(offered[name], trained) and offered[name] or trained
  end
  return weights
end

---Puts them into the model of a live run.
---@param algorithms etude.Algorithm[]
---@param model etude.Module
---@return table guard Puts the model's own back when it is closed.
function evaluated.lend(algorithms, model)
  local offered, own = offered_by_algorithms({ algorithms = algorithms }), model:state_dict()
  local function copy_in(weights)
    local _ <close> = native.functions.no_grad()
    for _, name in ipairs(tables.sorted_keys(weights)) do
      own[name]:copy_(weights[name])
    end
    native.functions.flush()
  end

  local lent, copies = {}, {}
  for _, name in ipairs(tables.sorted_keys(offered)) do
    if are_alike(offered[name], own[name]) then
      lent[name], copies[name] = offered[name], own[name]:detach():clone():keep()
    end
  end
  copy_in(lent)
  return on_close(function()
    copy_in(copies)
  end)
end

return evaluated
