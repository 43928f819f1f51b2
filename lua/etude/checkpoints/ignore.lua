---Leaves parts of a state's tree out, by patterns over paths such as "model/head.weight".
local errors = require("etude.errors")
local pattern_of = require("etude.glob")
local tree = require("etude.checkpoints.tree")

local ignore = {}

---@alias etude.IgnoreKeys string[]|fun(root: table)

---@param node table
---@param prefix string
---@param pattern string
---@return boolean removed_any
local function remove_matches(node, prefix, pattern)
  local removed = false
  for key, child in pairs(node) do
    local path = prefix .. tostring(key)
    if path:find(pattern) then
      node[key], removed = nil, true
    elseif type(child) == "table" then
      removed = remove_matches(child, path .. "/", pattern) or removed
    end
  end
  return removed
end

---@param root table It is not changed.
---@param keys etude.IgnoreKeys
---@param quiet? boolean Whether a pattern may match nothing without a warning.
---@return table
function ignore.without(root, keys, quiet)
  local copy = tree.copy(root)
  if type(keys) == "function" then
    keys(copy)
    return copy
  end
  for _, glob in ipairs(keys) do
    local path = glob:gsub("^state/", "") -- with which Composer's paths start
    if not remove_matches(copy, "", pattern_of(path)) and not quiet then
      errors.warn("the ignore key '%s' matches nothing in the checkpoint", glob)
    end
  end
  return copy
end

return ignore
