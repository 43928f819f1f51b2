---Patterns in which * and ? are wild, and all else stands for itself.

local WILDCARDS = { ["*"] = ".*", ["?"] = "." }

---@param glob string
---@return string pattern Lua's, for the whole of a text.
return function(glob)
  local pattern = glob:gsub("%*+", "*"):gsub("[%^$()%%.%[%]*+%-?]", function(mark)
    return WILDCARDS[mark] or ("%" .. mark)
  end)
  return "^" .. pattern .. "$"
end
