-- Every pair of methods that suits one model trains, whichever is listed first, or is refused.
local cases = require("algorithms.cases")
local runs = require("support.runs")
local subjects = require("algorithms.subjects")
local suite = require("support.suite")
local tablex = require("pl.tablex")

local REFUSED = {
  ["CutMix (variant 1) with MixUp (variant 1)"] = true,
  ["CutMix with NoOpModel"] = true,
  ["CutMix (variant 1) with NoOpModel"] = true,
  ["EMA with SWA"] = true,
  ["LabelSmoothing with NoOpModel"] = true,
  ["MixUp with NoOpModel"] = true,
  ["MixUp (variant 1) with NoOpModel"] = true,
  ["NoOpModel with SelectiveBackprop"] = true,
}

local function assert_refused(subject, first, second)
  local message = runs.error_of(function()
    subjects.trainer(subject, { first, second })
  end)
  assert.matches(first.class_name, message, 1, true)
  assert.matches(second.class_name, message, 1, true)
end

local function check_pair(name, subject, first, second)
  for _, listed in ipairs({ { first, second }, { second, first } }) do
    if REFUSED[name] then
      assert_refused(subject, listed[1], listed[2])
    else
      local options = { device_train_microbatch_size = 5 }
      subjects.assert_finite(subjects.outcome(subjects.trainer(subject, listed, options)))
    end
  end
end

local function shared_subjects(first, second)
  return tablex.filter(first.suits, function(subject)
    return first.class_name ~= second.class_name and tablex.find(second.suits, subject) ~= nil
  end)
end

local function describe_pair(first, second)
  local name = ("%s with %s"):format(first.name, second.name)
  for _, subject in ipairs(shared_subjects(first, second)) do
    it(("%s on %s"):format(name, subject), function()
      check_pair(name, subject, first, second)
    end)
  end
end

describe("a pair of methods:", function()
  if not suite.long then
    suite.skip("each trains or is refused", "needs --long")
    return
  end
  for index, first in ipairs(cases) do
    for later = index + 1, #cases do
      describe_pair(first, cases[later])
    end
  end
end)
