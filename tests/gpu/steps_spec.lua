-- What a steady step of a full-sized model asks of the GPU, as the doubles count it without running it.
local command = require("support.command")
local etude = require("etude")
local gpu = require("gpu.support")
local suite = require("support.suite")
local workloads = require("etude.cli.workloads")

local STEPS = 8
local FLOAT_BYTES, INTEGER_BYTES = 4, 8

local function idx_file(sizes)
  local count = 1
  for _, size in ipairs(sizes) do
    count = count * size
  end
  local header = string.pack(">BBBB" .. ("I4"):rep(#sizes), 0, 0, 8, #sizes, table.unpack(sizes))
  return header .. ("\1"):rep(count)
end

-- Each has a loader that reads files, as a real run's does.
local CASES = {
  {
    name = "resnet50",
    batch_bytes = 16 * (3 * 224 * 224 * FLOAT_BYTES + INTEGER_BYTES),
    most_calls = 720,
    loader = function(folder)
      local images = folder:write("images", idx_file({ 16 * STEPS, 3, 224, 224 }))
      local labels = folder:write("labels", idx_file({ 16 * STEPS }))
      return etude.data.Loader(etude.data.idx(images, labels), { batch_size = 16 })
    end,
  },
  {
    name = "gpt2",
    batch_bytes = 2 * 4 * 256 * INTEGER_BYTES,
    most_calls = 1090,
    loader = function(folder)
      local text = etude.data.Text(
        folder:write("text.txt", ("word "):rep(4 * 256 * STEPS)),
        { tokenizer = etude.Tokenizer.bytes(), length = 256, cache = folder.path .. "/tokens" }
      )
      return etude.data.Loader(text, { batch_size = 4 })
    end,
  },
}

-- Gives the counts of the last step: until its update is recorded, and with its loss read.
local function count_last_step(case)
  local folder <close> = command.temporary_folder()
  local counter, rises, own_rises = {}, nil, nil
  function counter.before_dataloader()
    rises, own_rises = gpu.rises_in(gpu.doubles.counts), gpu.rises_in(etude.stats)
  end
  function counter:after_train_batch()
    self.within = rises()
  end
  function counter:batch_end(state)
    self.ended = rises()
    state.loss:item()
    self.read, self.own = rises(), own_rises()
  end

  local trainer <close> = etude.Trainer({
    model = workloads[case.name].model(etude),
    train_dataloader = case.loader(folder),
    optimizers = workloads[case.name].optimizer(etude),
    schedulers = etude.schedulers.Linear(),
    max_duration = STEPS .. "ba",
    precision = "amp_bf16",
    callbacks = { counter },
  })
  trainer:fit()
  return counter
end

describe("a step in bfloat16", function()
  local it = suite.it_if(gpu.doubles and not suite.sanitized, "needs the doubles, unsanitized")
  for _, case in ipairs(CASES) do
    it(("of %s is replayed, and copies only the batch and the loss"):format(case.name), function()
      local counts = gpu.run(function()
        return count_last_step(case)
      end, "dry=1")
      local step = counts.read
      local calls = step.graph_nodes + step.launches
      local line = "\n%s: %d calls in %d graphs and %d launches, %d updated; %d bytes in, %d out\n"
      io.write(
        line:format(
          case.name,
          calls,
          step.graph_launches,
          step.launches,
          step.node_updates,
          step.bytes_to_device,
          step.bytes_to_host
        )
      )

      assert.are.equal(0, counts.within.host_waits)
      assert.are.equal(1, counts.ended.host_waits, "the batch's end looks at the fault flag")
      assert.are.equal(0, counts.ended.bytes_to_host)
      assert.are.equal(case.batch_bytes, step.bytes_to_device)
      assert.are.equal(FLOAT_BYTES, step.bytes_to_host)
      assert.are.same({ 0, 0, 0 }, { step.bytes_within, step.allocations, step.captures })
      assert.is_true(step.graph_launches + step.launches <= 5)
      assert.is_true(calls <= case.most_calls)

      local own = counts.own
      assert.are.same(
        { calls, step.graph_launches + step.launches, step.node_updates, step.host_waits },
        { own.gpu_calls, own.gpu_submissions, own.gpu_calls_updated, own.host_waits }
      )
    end)
  end
end)

describe("attention", function()
  gpu.it_on_doubles("takes memory in proportion to the length", function()
    local function arena_bytes(length)
      return gpu.run(function()
        local x = etude.zeros({ 1, 2, length, 64 }, "bfloat16"):requires_grad()
        etude.attention(x, x, x, { causal = true }):sum():backward()
        etude.synchronize()
        return etude.stats().arena_bytes
      end, "dry=1")
    end
    assert.is_true(arena_bytes(32768) < 4.5 * arena_bytes(8192))
  end)

  gpu.it_long("goes through many heads in parts", function()
    local function gradient()
      etude.seed(1)
      local q, keys =
        etude.randn({ 3, 11, 256, 8 }), etude.randn({ 3, 11, 4096, 8 }):requires_grad()
      etude.attention(q, keys, keys):pow(2):sum():backward()
      return keys.grad
    end
    local expected = gradient()
    assert.is_near(0, (gpu.run(gradient) - expected):abs():max():item(), 1e-5)
  end)
end)

describe("an upload while the gpu is busy", function()
  for _, schedule in ipairs({ "", "copies_first=1", "eager=1" }) do
    gpu.it("spares the memory that earlier work still reads " .. schedule, function()
      local sums = gpu.run(function()
        local values, sums = {}, {}
        for turn = 1, 30 do
          for index = 1, 20000 do
            values[index] = turn
          end
          sums[turn] = etude.scope(function()
            return etude.tensor(values):sum()
          end)
          etude.flush()
        end
        return etude.stack(sums):totable()
      end, schedule)
      for turn, sum in ipairs(sums) do
        assert.are.equal(20000 * turn, sum)
      end
    end)
  end
end)
