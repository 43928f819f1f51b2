local command = require("support.command")
local etude = require("etude")
local gpu = require("gpu.support")
local random_program = require("lua.tensor.random_program")
local suite = require("support.suite")
local training = require("gpu.training")

-- When the doubles run queued work. Each order hides some missing wait.
local SCHEDULES = gpu.doubles and { "", "copies_first=1", "eager=1" } or { "" }

local PRECISIONS = {
  { "float32", {}, 1e-4 },
  { "tf32", { allow_tf32 = true }, 1e-2 },
  { "bfloat16", { precision = "amp_bf16" }, 3e-2 },
  { "float16", { precision = "amp_fp16" }, 1e-2 },
}

local function losses_on_gpu(subject, options, settings)
  return gpu.run(function()
    return training.losses(subject, options), etude.stats()
  end, settings)
end

for _, subject in ipairs({ "cnn", "gpt" }) do
  describe("a small " .. subject, function()
    local expected = training.losses(subject)

    gpu.it("learns, with the same bits from graphs as from single launches", function()
      assert.is_true(expected[training.STEPS] < 0.7 * expected[1])
      local singly, eager_stats = gpu.run(function()
        etude.configure({ eager = true })
        return training.losses(subject), etude.stats()
      end)
      for _, schedule in ipairs(SCHEDULES) do
        local losses, stats = losses_on_gpu(subject, {}, schedule)
        assert.are.same(singly, losses, schedule)
        assert.is_true(stats.gpu_calls_updated > 0)
        assert.is_true(stats.gpu_submissions < 0.6 * stats.gpu_calls)
        assert.is_true(eager_stats.gpu_calls > stats.gpu_calls)
      end
    end)

    for _, precision in ipairs(PRECISIONS) do
      local name, options, tolerance = table.unpack(precision)
      gpu.it("has the cpu's losses in " .. name, function()
        -- In float16 the first steps are skipped, until the loss scale has come down.
        local on_cpu = name == "float16" and training.losses(subject, options) or expected
        training.compare(on_cpu, losses_on_gpu(subject, options), tolerance)
      end)
    end

    gpu.it_on_doubles("rounds its products only if tf32 is allowed", function()
      local strict = losses_on_gpu(subject)
      assert.are_not.equal(strict[1], losses_on_gpu(subject, { allow_tf32 = true })[1])
    end)

    gpu.it_on_doubles("adds biases itself where cuBLASLt will not", function()
      training.compare(expected, losses_on_gpu(subject, {}, "refuses_bias=1"), 1e-4)
    end)

    gpu.it("moves its checkpoints both ways, and resumes bit for bit on the gpu", function()
      local folder <close> = command.temporary_folder()
      local function saving(device)
        local path = folder.path .. "/" .. device
        return { save_folder = path, save_filename = "{batch}", save_interval = "4ba" }
      end
      local from_cpu = { load_path = folder.path .. "/cpu/4" }
      local from_gpu = { load_path = folder.path .. "/gpu/4" }
      training.losses(subject, saving("cpu"))
      local whole = losses_on_gpu(subject, saving("gpu"))

      training.compare(expected, losses_on_gpu(subject, from_cpu), 1e-4)
      training.compare(expected, training.losses(subject, from_gpu), 1e-4)
      local resumed = losses_on_gpu(subject, from_gpu)
      assert.is_nil(resumed[4])
      training.compare(whole, resumed, 0)
    end)

    gpu.it(
      "goes to the gpu by the Trainer's option, with the model that was made before",
      function()
        finally(function()
          etude.configure({ device = "cpu" })
        end)
        training.compare(expected, training.losses(subject, { device = "gpu" }), 1e-4)
        assert.are.equal("gpu", etude.info().device)
        assert.is_true(etude.stats().gpu_calls > 0)
      end
    )
  end)
end

describe("a random program", function()
  gpu.it("gives the same bits planned and eager", function()
    for seed = 1, suite.long and 30 or 2 do
      local function reads(eager)
        return gpu.run(function()
          etude.configure({ eager = eager })
          return random_program.run(seed)
        end, SCHEDULES[seed % #SCHEDULES + 1])
      end
      assert.are.same(reads(true), reads(false), "seed " .. seed)
    end
  end)
end)

describe("a change of settings", function()
  gpu.it("reaches products that a graph replays, if it is of tf32", function()
    gpu.run(function()
      local x = etude.rand({ 128, 128 })
      local function replayed_sum(allows)
        etude.allow_tf32(allows)
        local sums = {}
        for turn = 1, 4 do
          sums[turn] = etude.scope(function()
            return x:matmul(x):matmul(x):matmul(x):double():sum():item()
          end)
        end
        assert.are.equal(sums[1], sums[4])
        return sums[4]
      end
      local strict = replayed_sum(false)
      assert.are_not.equal(strict, replayed_sum(true))
      assert.are.equal(strict, replayed_sum(false))
    end)
  end)

  gpu.it("leaves the gpu all of its memory", function()
    gpu.run(function()
      local memory, held = etude.info().memory_bytes, etude.ones({ 1 << 20 })
      etude.configure({ device = "gpu", eager = true })
      assert.are.same({ memory, 1 << 20 }, { etude.info().memory_bytes, held:sum():item() })
    end)
  end)

  gpu.it("may come between a convolution of an odd view and its backward", function()
    local x = etude.ones({ 3, 1, 1, 1 })
    local weight = etude.ones({ 1, 1, 1, 1 }):requires_grad()
    local loss = etude.conv2d(x:narrow(1, 2, 2), weight):sum()
    gpu.run(function()
      loss:backward()
    end)
    assert.are.equal(2, weight.grad:item())
  end)
end)
