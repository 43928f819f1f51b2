local command = require("support.command")
local dir = require("pl.dir")
local etude = require("etude")
local ranks = require("lua.dist.support.ranks")
local runs = require("support.runs")
local subjects = require("lua.dist.support.subjects")

local folder, saved
local function first_run()
  folder = folder or command.temporary_folder()
  saved = saved or ranks.play(2, "resuming", { folder = folder, only = "^[fr]" })[1]
  return saved
end

teardown(function()
  local _ <close> = folder
end)

local function each_pair(resumed, check)
  for _, strategy in ipairs(subjects.STRATEGIES) do
    for _, subject in ipairs({ "gpt", "resnet" }) do
      local name = subject .. " " .. strategy
      local whole, rest = first_run()["first " .. name], resumed["resumed " .. name]
      assert.are.same({ table.unpack(whole.seen, 5) }, rest.seen)
      check(whole, rest, name)
    end
  end
end

local function files(name, pattern)
  local found = dir.getfiles(folder.path .. "/" .. name, pattern)
  table.sort(found)
  return found
end

describe("a run of 2 ranks", function()
  ranks.it("resumes on 2 with the same bits", function()
    each_pair(first_run(), function(whole, rest, name)
      rest.seen = whole.seen
      assert.are.same(whole, rest, name)
      rest.seen = { table.unpack(whole.seen, 5) }
    end)
  end)

  for _, count in ipairs({ 1, 3 }) do
    ranks.it(("resumes on %d with the same samples"):format(count), function()
      first_run()
      local resumed = ranks.play(count, "resuming", { folder = folder, only = "^resumed" })[1]
      each_pair(resumed, function(whole, rest, name)
        assert.is_near(0, runs.largest_difference(whole.weights, rest.weights), 1e-5, name)
      end)
    end)
  end

  ranks.it("writes a part on each rank if it is sharded, and keeps only its last", function()
    first_run()
    assert.are.equal(0, #files("gpt NO_SHARD", "*.shard"))
    assert.are.equal(2 * 2, #files("gpt FULL_SHARD", "*.shard"))
    local latest = folder.path .. "/gpt FULL_SHARD/latest-rank0.safetensors"
    local stored = etude.load(latest)
    for name, values in pairs(saved["first gpt FULL_SHARD"].weights) do
      assert.are.same(values, stored["model/" .. name]:flatten():totable())
    end
    local status, stdout = command.run({ "inspect", latest })
    assert.are.equal(0, status)
    assert.matches("format 2.*exp_avg_sq", stdout)
  end)

  ranks.it("goes back to the checkpoint before one that has lost a part", function()
    local whole = first_run()["first gpt FULL_SHARD"]
    assert(os.remove(files("gpt FULL_SHARD", "*6.safetensors.*-1.shard")[1]))
    local status, _, stderr =
      command.run({ "inspect", folder.path .. "/gpt FULL_SHARD/6.safetensors" })
    assert.are.equal(1, status)
    assert.matches("its part 6%.safetensors%.%x+%-1%.shard: it is missing", stderr)

    local again = ranks.play(2, "resuming", { folder = folder, only = "^again" })[2].again
    assert.are.same({ table.unpack(whole.seen, 5) }, again.seen)
    assert.are.same(whole.weights, again.weights)
  end)
end)
