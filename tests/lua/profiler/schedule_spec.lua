local command = require("support.command")
local schedule = require("etude.profiler.schedule")
local suite = require("support.suite")

local function actions(skip_first, wait, warmup, active, cycles)
  local options =
    { skip_first = skip_first, wait = wait, warmup = warmup, active = active, ["repeat"] = cycles }
  local found = {}
  for batch = 0, 11 do
    found[batch + 1] = schedule.action(options, batch)
  end
  return table.concat(found, " ")
end

local COMPOSER = [[
from itertools import product
from types import SimpleNamespace as Fields
from composer.profiler import cyclic_schedule

for settings in product(range(3), range(3), range(3), range(1, 4), range(3)):
    action = cyclic_schedule(*settings)
    clocks = [Fields(batch_in_epoch=batch) for batch in range(12)]
    states = [Fields(timestamp=clock, dataloader_len=None, profiler=None) for clock in clocks]
    print(*settings, *(action(state).name.lower() for state in states))
]]

describe("the profiler's schedule", function()
  it("skips, then repeats a cycle of waiting, warming up and timing", function()
    local cycle = "skip warmup active active_and_save "
    assert.are.equal("skip skip " .. cycle:rep(2) .. "skip skip", actions(2, 1, 1, 2, 2))
    assert.are.equal(cycle:rep(3), actions(0, 1, 1, 2, 0) .. " ")
  end)

  suite.it_with_peers("is Composer's", function()
    local stdout = command.output_of({ suite.composer_python, "-c", COMPOSER })
    local compared = 0
    for a, b, c, d, e, expected in stdout:gmatch("(%d) (%d) (%d) (%d) (%d) ([^\n]+)") do
      assert.are.equal(expected, actions(a + 0, b + 0, c + 0, d + 0, e + 0))
      compared = compared + 1
    end
    assert.are.equal(3 ^ 5, compared)
  end)
end)
