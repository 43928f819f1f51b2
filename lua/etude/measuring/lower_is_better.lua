---Tells from a metric's name that it should fall.

local WORDS = { "loss", "error", "entropy", "perplexity" }

---@param name string
---@return boolean
return function(name)
  for _, word in ipairs(WORDS) do
    if name:lower():find(word, 1, true) then
      return true
    end
  end
  return false
end
