local command = require("support.command")
local etude = require("etude")
local gpu = require("gpu.support")
local path = require("pl.path")
local runs = require("support.runs")
local suite = require("support.suite")

local RECIPE = 'require("etude").configure({ device = "gpu" })'

-- Both the command's report and a recipe's error give the reason.
local function assert_explained(reason, env)
  local status, report = command.run({ "info" }, { env = env })
  assert.are.equal(0, status)
  assert.matches("gpu: +none %(.*" .. reason, report)
  local failed, _, complaints = command.run_source(RECIPE, { env = env })
  assert.are.equal(1, failed)
  assert.matches("recipe.lua:1: the gpu cannot be used: .*" .. reason, complaints)
end

describe("a gpu that cannot be used", function()
  it("is explained if the plug-in does not load", function()
    assert_explained("did not load: /nowhere.so", { ETUDE_CUDA_PLUGIN = "/nowhere.so" })
  end)

  it("is explained if the plug-in is some other library", function()
    assert_explained("is not the CUDA plug%-in", { ETUDE_CUDA_PLUGIN = "libm.so.6" })
  end)

  local is_built = path.exists(path.dirname(suite.command) .. "/etude_cuda.so")
  suite.it_if(not is_built, "needs a build without it")("is explained if there is none", function()
    assert_explained("etude_cuda.so is not in", { ETUDE_CUDA_PLUGIN = false })
  end)

  suite.it_if(is_built, "needs nvcc")("is explained by the real runtime", function()
    assert_explained("NVIDIA driver", { ETUDE_CUDA_PLUGIN = false, CUDA_VISIBLE_DEVICES = "" })
  end)

  for settings, reason in pairs({
    ["driver=0"] = "no NVIDIA driver",
    ["driver=12040"] = "12%.4",
    ["cards=0"] = "finds no GPU",
    ["architecture=75"] = "7%.5",
  }) do
    gpu.it_on_doubles("is explained with " .. settings, function()
      assert_explained(reason, { ETUDE_DOUBLES = settings })
    end)
  end
end)

describe("the gpu that a process takes", function()
  local REPORT_CARD = RECIPE
    .. ' print(package.loadlib(os.getenv("ETUDE_CUDA_PLUGIN"), "luaopen_doubles")().card())'
  local function card_with(cards, env)
    env.ETUDE_DOUBLES = "cards=" .. cards
    return tonumber((select(2, command.run_source(REPORT_CARD, { env = env }))))
  end

  gpu.it_on_doubles("is its local rank's, for which Slurm is asked last", function()
    assert.are.equal(2, card_with(4, { SLURM_LOCALID = 2 }))
    assert.are.equal(3, card_with(4, { SLURM_LOCALID = 0, MPI_LOCALRANKID = 3 }))
    assert.are.equal(1, card_with(4, { SLURM_LOCALID = 0, OMPI_COMM_WORLD_LOCAL_RANK = 1 }))
  end)

  gpu.it_on_doubles("becomes current on another thread that uses it", function()
    local source = RECIPE
      .. [[
        local doubles = package.loadlib(os.getenv("ETUDE_CUDA_PLUGIN"), "luaopen_doubles")()
        doubles.change_thread()
        print(doubles.card(), require("etude").ones({ 3 }):sum():item(), doubles.card())
      ]]
    local env = { ETUDE_DOUBLES = "cards=2", SLURM_LOCALID = 1 }
    assert.are.same({ 0, "0\t3.0\t1\n", "" }, { command.run_source(source, { env = env }) })
  end)

  gpu.it_on_doubles("is the only one that the launcher lets it see", function()
    assert.are.equal(0, card_with(1, { SLURM_LOCALID = 5 }))
  end)

  gpu.it_on_doubles("is none if there are too few, or the rank is no number", function()
    local reason = "local rank 2 has no GPU of its own, as 2 are visible"
    assert_explained(reason, { ETUDE_DOUBLES = "cards=2", SLURM_LOCALID = 2 })
    assert_explained("SLURM_LOCALID is '1x'", { ETUDE_DOUBLES = "cards=2", SLURM_LOCALID = "1x" })
  end)
end)

describe("etude info", function()
  gpu.it("describes the gpu and its libraries", function()
    local _, report = command.run({ "info" })
    assert.matches("gpu: +.*, %d+ MiB, sm_%d+, driver for CUDA %d+%.%d+; .*cuBLAS.*cuDNN 9", report)
  end)
end)

describe("a gpu that runs out of memory", function()
  gpu.it("names the size and the line, and goes on", function()
    gpu.run(function()
      local kept = etude.ones({ 3 })
      local message = runs.error_of(function()
        return etude.rand({ 1 << 18, 1 << 18 }):sum():item()
      end)
      assert.matches("failures_spec.lua:%d+: out of memory: .*256 GiB", message)
      assert.are.equal(3, kept:sum():item())
    end)
  end)

  gpu.it_on_doubles("says so if another program has taken it meanwhile", function()
    gpu.run(function()
      gpu.doubles.configure("mebibytes=40")
      local message = runs.error_of(function()
        return etude.rand({ 1 << 24 }):sum():item()
      end)
      assert.matches("out of memory: 64 MiB more are needed on the gpu", message)
    end)
  end)

  gpu.it_on_doubles("leaves the tensors where they were if they do not fit", function()
    local small, large = etude.ones({ 3 }), etude.ones({ 1 << 23 })
    local message = runs.error_of(function()
      gpu.run(error, "mebibytes=48")
    end)
    assert.matches("the tensors do not fit on the gpu", message)
    assert.are.same({ 3, 1 << 23 }, { small:sum():item(), large:sum():item() })
  end)
end)

describe("a fault on the gpu", function()
  gpu.it("is blamed on its line within a graph, and stops the update", function()
    gpu.run(function()
      local model = etude.nn.Linear(2, 3)
      local optimizer = etude.optim.SGD({ lr = 0.1 }):bind(model)
      local function step(label)
        local _ <close> = etude.scope()
        optimizer:zero_grad()
        etude.cross_entropy(model(etude.ones({ 1, 2 })), etude.tensor({ label })):backward()
        optimizer:step()
        etude.synchronize()
      end
      for _ = 1, 6 do
        step(1)
      end
      local before = model.weight:totable()
      local message = runs.error_of(function()
        step(7)
      end)
      assert.matches("failures_spec.lua:%d+.*label 7 is out of range", message)
      assert.are.same(before, model.weight:totable())
      step(1)
      assert.are_not.same(before, model.weight:totable())
    end)
  end)
end)

describe("each call of CUDA, failing in turn", function()
  local function work()
    local sums = {}
    for turn = 1, 4 do
      local _ <close> = etude.scope()
      local x = etude.tensor({ turn + 0.0 }):expand({ 1, 8, 2, 2 })
      local y = etude.conv2d(x, etude.ones({ 8, 8, 1, 1 })):flatten(2)
      sums[turn] = etude.linear(y, etude.ones({ 2, 32 })):sum():item()
    end
    return sums
  end

  gpu.it_on_doubles("gives an error or else the right values, and leaks nothing", function()
    local expected, errors = { 512, 1024, 1536, 2048 }, 0
    local all = gpu.rises_in(gpu.doubles.counts)
    for after = 0, math.huge do
      local rises = gpu.rises_in(gpu.doubles.counts)
      local worked, result = pcall(gpu.run, work, "fail=any fail_after=" .. math.tointeger(after))
      if worked then
        assert.are.same(expected, result, after)
      else
        assert(result:find("the gpu") or result:find("cuBLASLt") or result:find("cuDNN"), result)
        errors = errors + 1
      end
      assert.are.equal(0, rises().objects, after)
      if rises().failures == 0 then
        break
      end
    end
    assert.is_true(errors > 30 and all().failures > errors, "a failed capture is no error")
  end)
end)
