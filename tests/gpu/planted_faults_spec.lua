-- The doubles make the shipped code act as if it had a fault, and the real tests must then fail.
local command = require("support.command")
local gpu = require("gpu.support")
local path = require("pl.path")
local suite = require("support.suite")

local ACROSS_THREADS = "*_cross_threads"

local built = path.dirname(suite.command) .. "/tests"
local race_library = os.getenv("ETUDE_TEST_RACE_LIBRARY")

-- The test passes without the fault, as a test of its own.
local function assert_caught(settings, sign, words, env)
  env = env or {}
  env.ETUDE_DOUBLES, env.ETUDE_DEVICE = settings, "gpu"
  local status, output, complaints = command.execute(words, { env = env, cwd = suite.root })
  assert.are_not.equal(0, status)
  assert.matches(sign, output .. complaints)
end

local function kernel_tests(filter)
  return { built .. "/gpu/kernels_test", filter }
end

local function barriers()
  local words = { "grep", "-rn", "__syncthreads()", suite.root .. "/kernels/cuda" }
  local sites = {}
  for site in select(2, command.execute(words)):gmatch("([%w_]+%.cuh?:%d+):") do
    sites[#sites + 1] = site
  end
  assert(#sites > 0)
  return sites
end

describe("a planted fault", function()
  local it_sanitized = suite.it_if(gpu.doubles and suite.sanitized, "needs --sanitize and CUDA")
  it_sanitized("is caught if a kernel overruns a buffer", function()
    assert_caught("short_by=4", "AddressSanitizer.-kernels/cuda/", kernel_tests("scans*"))
  end)

  gpu.it_on_doubles("is caught if a leading dimension is wrong", function()
    assert_caught("leading_error=1", "not lie within", kernel_tests("products_take*"))
    assert_caught("leading_error=-1", "cuBLASLt failed", kernel_tests("products_take*"))
  end)

  for _, wait in ipairs({ "cudaStreamWaitEvent", "cudaStreamSynchronize" }) do
    gpu.it_on_doubles("is caught if " .. wait .. " is missing", function()
      assert_caught("without=" .. wait, "buffer %d+, ", kernel_tests("scans*"))
    end)
  end

  local it_with_nccl = suite.it_if(gpu.doubles and gpu.with_nccl, "needs CUDA and NCCL")
  for _, wait in ipairs({ "wait_before_collectives", "wait_after_collectives" }) do
    it_with_nccl("is caught without the " .. wait, function()
      assert_caught("without=" .. wait, "element %d+ is ", { built .. "/gpu/nccl_test", "*_order" })
    end)
  end

  for _, site in ipairs(barriers()) do
    gpu.it_on_doubles("is caught by its values without the barrier at " .. site, function()
      assert_caught("without_barrier=" .. site, "buffer %d+, ", kernel_tests(ACROSS_THREADS))
    end)

    local it_with_races = suite.it_if(race_library, "needs ThreadSanitizer and CUDA")
    it_with_races("is caught as a race without the barrier at " .. site, function()
      local words = { "setarch", "-R", "env", "LD_PRELOAD=" .. race_library }
      table.move(kernel_tests(ACROSS_THREADS), 1, 2, #words + 1, words)
      assert_caught("without_barrier=" .. site, "ThreadSanitizer: data race", words, {
        ETUDE_CUDA_PLUGIN = built .. "/gpu/doubles_for_races.so",
        TSAN_OPTIONS = "halt_on_error=1",
      })
    end)
  end
end)
