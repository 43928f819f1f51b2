local etude = require("etude")
local random_program = require("lua.tensor.random_program")
local suite = require("support.suite")

local SEEDS = suite.long and 200 or 8

local function run(seed, settings, between)
  etude.configure(settings)
  local before = etude.stats()
  local reads = random_program.run(seed, between)
  local after = etude.stats()
  return {
    reads = reads,
    plans = after.plans_built,
    tasks = after.tasks_run - before.tasks_run,
    launches = after.launches - before.launches,
  }
end

describe("a random program", function()
  after_each(function()
    collectgarbage("restart")
  end)

  it("gives the same bits planned and eager", function()
    for seed = 1, SEEDS do
      local eager = run(seed, { device = "cpu", threads = 2, eager = true })
      local planned = run(seed, { device = "cpu", threads = 2, eager = false })
      assert.are.same(eager.reads, planned.reads, "seed " .. seed)
      assert.are.equal(eager.tasks, eager.launches)
      assert.is_true(planned.launches < 0.9 * planned.tasks, "little was fused")
    end
  end)

  it("gives the same bits, plans and launches whatever the collector does", function()
    local settings = { device = "cpu", threads = 1, eager = false }
    for seed = SEEDS + 1, SEEDS + SEEDS // 2 do
      local usual = run(seed, settings)
      assert.are.same(usual, run(seed, settings, collectgarbage), "seed " .. seed)
      collectgarbage("stop")
      assert.are.same(usual, run(seed, settings), "seed " .. seed)
      collectgarbage("restart")
    end
  end)
end)
