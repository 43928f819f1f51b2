local cases = require("algorithms.cases")
local gpu = require("gpu.support")
local runs = require("support.runs")
local subjects = require("algorithms.subjects")
local suite = require("support.suite")

describe("on the gpu", function()
  for _, case in ipairs(cases) do
    for place, subject in ipairs(case.suits) do
      local it = place == 1 and not suite.sanitized and gpu.it or gpu.it_long
      it(("%s trains %s to the cpu's weights"):format(case.name, subject), function()
        local function train()
          return subjects.outcome(subjects.trainer(subject, { case }))
        end
        assert.is_near(0, runs.largest_difference(train(), gpu.run(train)), 2e-3)
      end)
    end

    gpu.it_long(case.name .. " trains in bfloat16", function()
      subjects.assert_finite(gpu.run(function()
        local options = { precision = "amp_bf16" }
        return subjects.outcome(subjects.trainer(case.suits[1], { case }, options))
      end))
    end)
  end
end)
