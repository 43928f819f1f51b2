---Bounds a walk that follows every path through a user's tables. Twenty tables that all refer to
---each other have more paths than could ever be walked.
local errors = require("etude.errors")

local revisits = {}

local MOST, MORE_FOR_EACH_ENTRY = 1 << 20, 16

---@alias etude.Revisits fun(met: table): boolean

---Give the result each table that the walk meets. It says whether the walk may go on.
---@return etude.Revisits
function revisits.counter()
  local seen, left = {}, MOST
  return function(met)
    if seen[met] then
      left = left - 1
    else
      seen[met] = true
      for _ in next, met do
        left = left + MORE_FOR_EACH_ENTRY
      end
    end
    return left >= 0
  end
end

---@param owner string
---@param advice string
function revisits.refuse(owner, advice)
  local problem = "the tables of %s refer to each other, past the limit of %d repeated visits; %s"
  errors.fail(problem, owner, MOST, advice)
end

return revisits
