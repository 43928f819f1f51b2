local cases = require("algorithms.cases")
local ranks = require("lua.dist.support.ranks")
local runs = require("support.runs")
local subjects = require("algorithms.subjects")
local suite = require("support.suite")

-- These mix the samples of a rank's share, though microbatches leave them alone.
local MIXES_A_SHARE = { GhostBatchNorm = true, SelectiveBackprop = true }

local function check(count, strategy)
  local alone = ranks.play(1, "methods", { only = "^" .. strategy })[1]
  local results = ranks.play(count, "methods", { only = "^" .. strategy })
  for number, case in ipairs(cases) do
    local name = ("%s %s %d"):format(strategy, case.name, number)
    subjects.assert_finite(results[1][name])
    assert.are.same(results[1][name], results[count][name], name)
    if not case.mixes_samples and not MIXES_A_SHARE[case.name] then
      assert.is_near(0, runs.largest_difference(alone[name], results[1][name]), 1e-3, name)
    end
  end
end

describe("each method gives the weights of one process, unless it mixes samples,", function()
  local it = suite.sanitized and ranks.it_long or ranks.it
  it("on 2 ranks", function()
    check(2, "NO_SHARD")
  end)

  it("on 2 ranks with all sharded", function()
    check(2, "FULL_SHARD")
  end)

  ranks.it_long("on 3 ranks with gradients and state sharded", function()
    check(3, "SHARD_GRAD_OP")
  end)
end)
