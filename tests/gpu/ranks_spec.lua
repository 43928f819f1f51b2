-- Two ranks with a GPU each: on the doubles, or on hardware if ETUDE_TEST_GPUS counts enough.
local command = require("support.command")
local gpu = require("gpu.support")
local packing = require("etude.dist.packing")
local ranks = require("lua.dist.support.ranks")
local runs = require("support.runs")
local subjects = require("lua.dist.support.subjects")
local suite = require("support.suite")
local tables = require("etude.tables")

local can_meet = suite.with_mpi and gpu.with_nccl
local has_gpus = gpu.doubles or tonumber(os.getenv("ETUDE_TEST_GPUS") or "0") >= 2
local it = suite.it_if(can_meet and has_gpus, "needs MPI, NCCL, and the doubles or two GPUs")
local it_on_doubles = suite.it_if(can_meet and gpu.doubles, "needs MPI, NCCL and the doubles")
local it_long =
  suite.it_if(can_meet and gpu.doubles and suite.long, "needs MPI, NCCL, the doubles and --long")

local TOLERANCES = { gpt = 2e-6, resnet = 1e-6, bfloat16 = 2e-3 }

-- Returns the status, the complaints and each rank's results. See rank.lua.
local function play(scenario, settings, last_ranks_settings)
  local folder <close> = command.temporary_folder()
  local script = suite.root .. "/tests/gpu/rank.lua"
  local words = { "run", "-n", 2, script, folder.path, scenario, last_ranks_settings }
  local env = tables.merge(ranks.env, { ETUDE_DOUBLES = "cards=2 " .. (settings or "") })
  local status, _, complaints = command.run(words, { env = env })
  local results = {}
  for rank = 0, 1 do
    local exists, packed = pcall(folder.read, folder, rank .. ".result")
    results[rank + 1] = assert(exists, complaints) and packing.unpack(packed)
  end
  return status, complaints, results
end

local played
local function trained()
  played = played or { play("train") }
  assert.are.equal(0, played[1], played[2])
  return table.unpack(played[3])
end

local alone = {}
local function difference_from_cpu(subject, result)
  alone[subject] = alone[subject] or subjects.train(subject, "NO_SHARD", { progress_bar = false })
  assert.are.same(alone[subject].seen, result.seen)
  return runs.largest_difference(alone[subject].weights, result.weights)
end

describe("two ranks on gpus", function()
  for _, subject in ipairs({ "gpt", "resnet" }) do
    for _, strategy in ipairs({ "NO_SHARD", "FULL_SHARD" }) do
      local name = subject .. " " .. strategy
      it("reach the weights of one process on the cpu, with graphs: " .. name, function()
        local first, second = trained()
        assert.is_near(0, difference_from_cpu(subject, first[name]), TOLERANCES[subject])
        assert.are.same(first[name].weights, second[name].weights)
        assert.is_true(first[name].submissions < 0.8 * first[name].calls)
      end)
    end
  end

  it("take sums, maxima and minima of floats and of integers", function()
    local expected = { { 5, 9 }, { 4, 7 }, { 1, 2 }, { 5, 9 }, { 4, 7 }, { 1, 2 } }
    local first, second = trained()
    assert.are.same({ expected, expected }, { first.reduced, second.reduced })
  end)

  it("reduce in bfloat16", function()
    local difference = difference_from_cpu("gpt", trained().bfloat16)
    assert.is_true(difference > TOLERANCES.gpt and difference < TOLERANCES.bfloat16, difference)
  end)

  it_on_doubles("take a gpu each, and send their tensors through NCCL", function()
    local first, second = trained()
    assert.are.same({ 0, 1 }, { first.card, second.card })
    assert.is_true(first.counts.collectives > 0)
    assert.are.equal(first.counts.collectives, second.counts.collectives)
  end)

  for _, schedule in ipairs({ "copies_first=1", "eager=1" }) do
    it_long("reach those weights with " .. schedule, function()
      local status, complaints, results = play("gpt", schedule)
      assert.are.equal(0, status, complaints)
      assert.is_near(0, difference_from_cpu("gpt", results[1].gpt), TOLERANCES.gpt)
    end)
  end

  -- Each schedule runs one of the two streams ahead of the other.
  local SCHEDULES = { wait_before_collectives = "eager=0", wait_after_collectives = "eager=1" }
  for wait, schedule in pairs(SCHEDULES) do
    it_long("miss them without the " .. wait, function()
      local status, complaints, results = play("gpt", schedule .. " without=" .. wait)
      if status == 0 then
        assert.is_true(difference_from_cpu("gpt", results[1].gpt) > 100 * TOLERANCES.gpt)
      else
        assert.matches("not finite", complaints)
      end
    end)
  end
end)

describe("both ranks end, through NCCL's abort, after", function()
  local function assert_aborted(cause, ...)
    local status, complaints, results = play(...)
    assert.are.equal(1, status, complaints)
    assert.matches(cause, complaints)
    assert.are.same({ 1, 1 }, { results[1].counts.aborts, results[2].counts.aborts })
  end

  it_on_doubles("an asynchronous error on one", function()
    local cause = "rank 1: .*NCCL failed in a collective: a network error"
    assert_aborted(cause, "gpt", "", "silent_from=4 reports_silence=1")
  end)

  it_on_doubles("one has not joined", function()
    assert_aborted("dist_timeout of 2 s, in connecting the gpus", "impatient", "", "silent_from=1")
  end)

  it_long("one has fallen silent in a collective", function()
    assert_aborted(
      "dist_timeout of 2 s, .*at a collective on tensors",
      "impatient",
      "",
      "silent_from=4"
    )
  end)

  it_long("one has fallen silent under the Profiler", function()
    assert_aborted("dist_timeout of 2 s", "profiled")
  end)

  it_on_doubles("they have taken the same gpu", function()
    assert_aborted("two ranks cannot share a gpu.*Duplicate GPU", "gpt", "cards=1")
  end)
end)

describe("a run on several gpus", function()
  it_on_doubles("says so if one rank lacks NCCL", function()
    local status, complaints = play("gpt", "", "lacks_nccl=1")
    assert.are.equal(1, status)
    assert.matches("rank 1: .*several gpus need NCCL, but libnccl.so.2 did not load", complaints)
  end)

  for _, call in ipairs({ "ncclGetUniqueId", "ncclCommInitRankConfig", "ncclCollective" }) do
    it_long("ends if " .. call .. " fails", function()
      local status, complaints = play("gpt", "fail=" .. call)
      assert.are.equal(1, status)
      assert.matches("NCCL failed in .*: unhandled system error", complaints)
    end)
  end

  it_long("closes its communicators though a rank does not answer", function()
    local status, complaints, results = play("desertion")
    assert.are.equal(0, status, complaints)
    assert.are.same({ 1, 0 }, { results[1].counts.aborts, results[1].counts.objects })
  end)
end)
