-- Seeded wrong calls of the whole Lua API. To play a seed again, in an empty folder:
--   etude run --threads 1 /path/to/tests/fuzz/calls/child.lua SEED SEED
-- The file `journal` then lists its calls, and the errors that arose in Etude's own Lua as `obscure`.
local campaign = require("fuzz.calls.campaign")
local scenes = require("fuzz.calls.scenes")
local suite = require("support.suite")

local SEEDS, MORE_SEEDS = 70, 3000

local function assert_unharmed(tally)
  assert.are.equal("", table.concat(tally.faults, "\n\n"))
  assert.is_nil(tally.escape)
end

describe("wrong types, shapes and orders", function()
  it("give a result or an error from every public function", function()
    local tally = campaign.run(1, SEEDS)
    assert_unharmed(tally)
    for _, name in ipairs({ "etude.relu", "etude.nn.Linear", "etude.data.transforms.Resize" }) do
      assert.is_truthy(tally.found[name], name)
    end
    for name in pairs(tally.found) do
      assert.is_truthy(tally.call[name] or tally.skipped[name], name)
    end
    assert.is_true(tally.counts.finished > SEEDS / 2)
  end)

  suite.it_long("do so for many more seeds, and reach the end of every scene", function()
    local tally = campaign.run(SEEDS + 1, SEEDS + MORE_SEEDS)
    assert_unharmed(tally)
    for name in pairs(scenes) do
      assert.is_truthy(tally.finished[name], name)
    end
  end)
end)
