---Makes a guard for a <close> variable, which calls the function however the block is left.
---@param action fun()
---@return table guard
return function(action)
  return setmetatable({}, { __close = action })
end
