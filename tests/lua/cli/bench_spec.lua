local Histogram = require("etude.cli.histogram")
local command = require("support.command")
local etude = require("etude")
local json = require("dkjson")
local suite = require("support.suite")
local workloads = require("etude.cli.workloads")

local PARAMETERS = {
  mlp = (64 + 1) * 128 + (128 + 1) * 128 + (128 + 1) * 10,
  mnist = (9 + 1) * 16 + (16 * 9 + 1) * 32 + 2 * 32 + (512 + 1) * 32 + (32 + 1) * 10,
}

-- What the same workloads have in PyTorch.
local LARGER = {
  resnet56 = { parameters = 855770, input = "float32[128, 3, 32, 32]" },
  resnet50 = { parameters = 25557032, input = "float32[16, 3, 224, 224]" },
  ["gpt-small"] = { parameters = 3290624, input = "int64[16, 256]" },
  gpt2 = { parameters = 124439808, input = "int64[4, 256]" },
}

describe("etude bench", function()
  for name, expected in pairs(LARGER) do
    local it_for_size = expected.parameters > 1e8 and suite.it_long or it
    it_for_size("has PyTorch's model and batch for " .. name, function()
      local _ <close> = etude.scope()
      local parameters = 0
      for _, parameter in ipairs(workloads[name].model(etude):parameters()) do
        parameters = parameters + parameter:numel()
      end
      local input = workloads[name].batch(etude).input:describe()
      assert.are.same(expected, { parameters = parameters, input = input })
    end)

    suite.it_long("trains " .. name, function()
      local line = { "bench", name, "--seconds", "0.05" }
      local status, stdout, stderr = command.run(line, { timeout = 600 })
      assert.are.equal(0, status, stderr)
      local run = assert(json.decode(stdout))
      assert.is_true(run.last_loss < run.first_loss, stdout)
    end)
  end

  for workload, parameters in pairs(PARAMETERS) do
    it("trains " .. workload .. " and prints one line of JSON", function()
      local flags = { "--precision", "fp32", "--threads", "2", "--seconds", "0.05" }
      local status, stdout, stderr = command.run({ "bench", workload, table.unpack(flags) })
      assert.are.same({ 0, "" }, { status, stderr })
      assert.matches("^{[^\n]*}\n$", stdout)

      local run = assert(json.decode(stdout))
      assert.are.same({ workload, "fp32", 2 }, { run.workload, run.precision, run.threads })
      assert.are.equal(parameters, run.parameters)
      assert.is_near(math.log(10), run.first_loss, 0.2)
      assert.is_true(run.last_loss < run.first_loss)
      assert.is_true(run.steps >= 3 and run.peak_rss_mb > 0)
      assert.is_true(0 < run.best_step_ms and run.best_step_ms <= run.step_ms)
    end)
  end

  it("takes other sizes of batch, and a length only for tokens", function()
    local sizes = { "--batch-size", "3", "--length", "5", "--seconds", "0.01" }
    local _, stdout, stderr = command.run({ "bench", "gpt-small", table.unpack(sizes) })
    assert.are.equal("int64[3, 5]", assert(json.decode(stdout), stderr).input)

    local status, _, complaint = command.run({ "bench", "mlp", table.unpack(sizes) })
    assert.are.equal(2, status)
    assert.matches("--length is for the workloads of tokens", complaint, 1, true)
  end)

  it("takes bfloat16, and a log with the monitors' values", function()
    local folder <close> = command.temporary_folder()
    local flags = { "--precision", "bf16", "--seconds", "0.05", "--log", folder.path .. "/log.txt" }
    local status, stdout, stderr = command.run({ "bench", "mlp", table.unpack(flags) })
    assert.are.equal(0, status, stderr)
    local run = assert(json.decode(stdout))
    assert.is_true(run.last_loss < run.first_loss)
    assert.matches("lr%-AdamW/group0: 0.0001", folder:read("log.txt"))
  end)
end)

describe("Histogram", function()
  it("gives the median within 0.1%, and never below it", function()
    local times = Histogram.new()
    for _, seconds in ipairs({ 9, 0, 0.25, 0.002, 0.001 }) do
      times:add(seconds)
    end
    assert.is_true(0.002 <= times:median() and times:median() <= 0.002 * 1.0011)
    assert.are.same({ 5, 0 }, { times.count, times.least })
    assert.is_near(9.253, times.total, 1e-12)
  end)
end)
