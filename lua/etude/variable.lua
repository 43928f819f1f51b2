---Reads the environment. An empty variable, as `NAME=$UNSET` leaves one, counts as unset.

---@param name string
---@return string?
return function(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end
