local cases = require("algorithms.cases")
local own = require("lua.dist.support.subjects")
local subjects = require("algorithms.subjects")

local scenarios = {}

for number, case in ipairs(cases) do
  for _, strategy in ipairs(own.STRATEGIES) do
    scenarios[("%s %s %d"):format(strategy, case.name, number)] = function()
      local options = { parallelism_config = own.parallelism(strategy), max_duration = "4ep" }
      return subjects.outcome(subjects.trainer(case.suits[#case.suits], { case }, options))
    end
  end
end

return scenarios
