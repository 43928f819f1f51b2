local ranks = require("lua.dist.support.ranks")

local on = ranks.remembering("behaviour")

local function on_each_rank(name, check)
  for count = 1, 3 do
    for number, results in ipairs(on(count)) do
      check(results[name], count, number - 1)
    end
  end
end

describe("on 1, 2 and 3 ranks", function()
  ranks.it("etude.dist reduces, gathers and broadcasts", function()
    on_each_rank("collectives", function(result, count, rank)
      local last, triangle = count - 1, count * (count - 1) // 2
      assert.are.same({ rank, count, rank, count, 0 }, result.place)
      assert.are.same({ triangle + count, last / 2, last }, result.numbers)
      assert.are.same({ triangle, -triangle }, result.sum)
      assert.are.same({ 0, -last }, result.least)
      assert.are.equal(0, result.large)
      assert.are.equal(count, #result.gathered)
      assert.are.same({ text = ("x"):rep(100 * last), flag = last == 1 }, result.gathered[count])
      assert.are.same({ last, -last }, result.tensor)
      assert.are.equal(last .. last, result.broadcast)
      assert.are.equal(0, result.once)
    end)
  end)

  ranks.it("row 14: 3 and 97 targets give the gradient of one batch of 100", function()
    on_each_rank("uneven_lengths", function(result)
      assert.is_near(0.03 - 0.5, result.bias[1], 1e-6)
      assert.is_near(0.97 - 0.5, result.bias[2], 1e-6)
      assert.is_near(math.log(2), result.loss, 1e-6)
    end)
  end)

  ranks.it("row 17: 7 of 11 are right in batches of 4, from any loader", function()
    on_each_rank("accuracy", function(result)
      assert.are.same({ 7 / 11, 11, 7 / 11, 11 }, result)
    end)
  end)

  ranks.it("a gradient that some ranks lack counts as zeros, and none as none", function()
    on_each_rank("absent_gradients", function(result)
      local expected = { 1 - 0.5 - 2.5, 1 - 0.5 - 0.25, 1 }
      assert.are.same({ expected, expected }, result)
    end)
  end)

  ranks.it("all start from rank 0's weights", function()
    on_each_rank("unequal_start", function(weight)
      assert.is_near(0.01 * 2 * 2 * (1 + 4) / 2, weight, 1e-7)
    end)
  end)

  ranks.it("one rank's wish to stop or to evaluate, and one clock, hold for all", function()
    on_each_rank("decisions", function(result, count)
      assert.are.same({ stopped = 3, evaluated = 1, timed = on(count)[1].decisions.timed }, result)
    end)
  end)

  ranks.it("an overflow on one rank skips the step on all, sharded or not", function()
    on_each_rank("skipped_step", function(result)
      for _, outcome in ipairs(result) do
        assert.are.equal(1, outcome[1])
        assert.is_near(-1, outcome[2], 1e-6)
      end
    end)
  end)

  ranks.it("rank 0 alone has the loggers but InMemory, and they get the speed of all", function()
    on_each_rank("listeners", function(result, count, rank)
      assert.are.same({ 3, rank == 0 and 3 or 0, rank == 0 }, result.heard)
      assert.is_near(4, result.logged.batch_size, 1e-9)
      assert.is_near(count, result.logged.devices, 1e-9)
    end)
  end)

  ranks.it("a logger that is asked to run on all says that it does not", function()
    local warning = "Tensorboard logger: only rank 0 logs, in spite of rank_zero_only = false"
    on_each_rank("logger_for_all", function(warnings, count, rank)
      assert.are.same(count > 1 and rank == 0 and { warning } or {}, warnings)
    end)
  end)

  ranks.it("gradients travel once a batch, however many microbatches it has", function()
    on_each_rank("once_a_batch", function(bytes, count)
      local loss_and_count = 2 * 4
      local expected = count > 1 and 1000 * 100 * 4 + loss_and_count or 0
      assert.are.same({ expected, expected }, bytes)
    end)
  end)

  ranks.it("a bucket starts while backward has products left to do", function()
    local order = on(2)[1].overlap
    assert.matches("start of all_reduce, matmul.*start of all_reduce, matmul.*wait", order)
  end)

  ranks.it("a sharded gradient that a listener replaces is not summed again", function()
    on_each_rank("replaced_gradients", function(difference)
      assert.are.equal(0, difference)
    end)
  end)

  ranks.it("a sharded model is saved once, and trains on", function()
    on_each_rank("model_folder", function(difference)
      assert.are.equal(0, difference)
    end)
  end)
end)

describe("ranks that have set different seeds", function()
  ranks.it("all go on with rank 0's", function()
    local status, _, stderr = ranks.run_source(
      2,
      [[
      local etude = require("etude")
      etude.seed(5 + etude.dist.rank())
      local ones = etude.ones({ 2, 1 })
      local samples = etude.data.tensors({ input = ones, target = ones })
      local trainer = etude.Trainer({
        model = etude.Regressor(etude.nn.Linear(1, 1)),
        train_dataloader = etude.data.Loader(samples, { batch_size = 2 }),
        max_duration = "1ba",
      })
      trainer:fit()
      assert(trainer.state.seed == 5, trainer.state.seed)
      local weights = etude.dist.gather(trainer.state.model.module.weight:item())
      assert(weights[1] == weights[2])
    ]]
    )
    assert.are.equal(0, status, stderr)
  end)
end)
