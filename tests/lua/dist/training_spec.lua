local ranks = require("lua.dist.support.ranks")
local runs = require("support.runs")
local subjects = require("lua.dist.support.subjects")

local on = ranks.remembering("training")

local TOLERANCES = {
  gpt = 2e-6,
  resnet = 1e-6,
  resnet20 = require("support.suite").long and 1e-6 or nil,
  microbatches = 2e-6,
  auto = 2e-6,
  AdamW = 2e-6,
  Muon = 2e-4,
  bfloat16 = 2e-3,
}

for _, count in ipairs({ 2, 3 }) do
  describe(("on %d ranks"):format(count), function()
    for _, strategy in ipairs(subjects.STRATEGIES) do
      for kind, tolerance in pairs(TOLERANCES) do
        local name = kind .. " " .. strategy
        ranks.it(name .. " has the samples, weights and metrics of one process", function()
          local alone, first = on(1)[1][name], on(count)[1][name]
          assert.are.same(alone.seen, first.seen)
          assert.are.same(alone.counts, first.counts)
          local difference = runs.largest_difference(alone.weights, first.weights)
          assert.is_near(0, difference, tolerance)
          assert.is_true(kind ~= "bfloat16" or difference > TOLERANCES.gpt)
          for _, metrics in ipairs({ "metrics", "train_metrics" }) do
            assert.is_not_nil(next(alone[metrics]))
            for metric, value in pairs(alone[metrics]) do
              assert.is_near(value, first[metrics][metric], 100 * tolerance)
            end
          end
          for _, other in ipairs(on(count)) do
            assert.are.same(first, other[name])
          end
        end)
      end
    end
  end)
end
