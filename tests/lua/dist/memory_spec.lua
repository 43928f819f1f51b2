local ranks = require("lua.dist.support.ranks")

-- Weights, gradients and Adam's two moments are each as large as the weights.
describe("each of 4 ranks", function()
  ranks.it("stores a quarter of what is sharded", function()
    for _, results in ipairs(ranks.play(4, "memory", { only = "stored" })) do
      assert.is_near(4, results.stored.NO_SHARD, 0.2)
      assert.is_near(1 + 3 / 4, results.stored.SHARD_GRAD_OP, 0.2)
      assert.is_near(4 / 4, results.stored.FULL_SHARD, 0.2)
    end
  end)

  ranks.it("makes the weights whole for an export with no idle memory beside them", function()
    for _, results in ipairs(ranks.play(4, "memory", { only = "exporting" })) do
      assert.is_near(1 + 3 / 4, results.exporting, 0.2)
    end
  end)

  ranks.it_long("peaks below half of what GPT-2 and its state take whole", function()
    for _, results in ipairs(ranks.play(4, "memory", { only = "gpt2" })) do
      assert.is_near(1.5, results.gpt2, 0.5)
    end
  end)
end)
