local etude = require("etude")
local runs = require("support.runs")
local slots = require("etude.pretrained.slots")
local tiny = require("lua.pretrained.support.tiny")

-- Without drawing the weights.
local function count_parameters(family, options)
  local count = 0
  for _, slot in ipairs((select(2, slots.build(family, options)))) do
    count = count + math.tointeger(slot.shape[1] * (slot.shape[2] or 1))
  end
  return count
end

-- The model's metrics on the batch, after it has been trained on nothing else.
local function overfit(model, target)
  local batch = tiny.batch(model)
  batch.target = target
  local loader = etude.data.Loader(etude.data.tensors(batch), { batch_size = 2 })
  local trainer = etude.Trainer({
    model = model,
    train_dataloader = loader,
    max_duration = "100ep",
    optimizers = etude.optim.AdamW({ lr = 0.01 }),
  })
  trainer:fit()
  return trainer:eval({ eval_dataloader = loader }).eval
end

local MODERN = {
  positions = "rotary",
  norm = "rms",
  qk_norm = true,
  activation = "squared_relu",
  zero_init_projections = true,
  bias = false,
  tie_embeddings = false,
  dropout = 0,
}

before_each(function()
  etude.seed(0)
end)

describe("models.gpt2", function()
  it("has the published numbers of parameters", function()
    for size, count in pairs({
      ["52m"] = 51475968,
      ["83m"] = 82056320,
      ["125m"] = 124439808,
      distil = 81912576,
      medium = 354823168,
      large = 774030080,
      xl = 1557611200,
    }) do
      assert.are.equal(count, count_parameters("gpt2", { size = size }), size)
    end
  end)

  it("overfits a batch, with the old parts and with the new", function()
    for _, options in ipairs({ { dropout = 0 }, MODERN }) do
      local scores = overfit(tiny.fresh("gpt2", options), etude.randint(0, 300, { 2, 12 }))
      assert.is_true(scores.language_cross_entropy < 0.1)
      assert.is_near(math.exp(scores.language_cross_entropy), scores.language_perplexity, 1e-6)
    end
  end)

  it("has only the tensors that its options ask for, and can start as the identity", function()
    local model = tiny.fresh("gpt2", MODERN)
    local per_block = 16 * 48 + 16 * 16 + 2 * 16 * 64 + 2 * 16 + 2 * 8
    assert.are.equal(2 * 300 * 16 + 2 * per_block + 16, count_parameters("gpt2", model.options))
    local x = etude.randn({ 1, 5, 16 })
    assert.are.equal(0, runs.distance(x, model.h[1](x)))
  end)

  it("draws its weights as published", function()
    local block = tiny.fresh("gpt2", { n_embd = 64, n_layer = 8 }).h[1]
    assert.is_near(0.02, block.mlp.c_fc.weight:std():item(), 5e-4)
    assert.is_near(0.02 / 4, block.mlp.c_proj.weight:std():item(), 2e-4)
    assert.are.equal(0, block.mlp.c_fc.bias:norm():item())
  end)

  it("sees no later token, but sees the order of earlier ones", function()
    for _, positions in ipairs({ "learned", "rotary" }) do
      local model = tiny.model("gpt2", { positions = positions, n_layer = 1 })
      local function third(ids)
        return model({ input = etude.tensor({ ids }, "int64") })[1][3]
      end
      assert.is_near(0, runs.distance(third({ 1, 2, 3 }), third({ 1, 2, 3, 4, 5 })), 1e-5)
      assert.is_true(runs.distance(third({ 1, 2, 3 }), third({ 2, 1, 3 })) > 1e-4)
    end
  end)

  it("says what is wrong with an input or an option", function()
    local model = tiny.fresh("gpt2")
    assert.are.same({ 1, 8, 300 }, model(model:example()):shape())
    assert.error_matches(function()
      model({ input = etude.zeros({ 1, 17 }, "int64") })
    end, "at most 16 tokens %(its max_length%), but the input has 17")
    assert.error_matches(function()
      model({ input = etude.zeros({ 1, 4 }) })
    end, "needs token ids.*float32%[1, 4%]")
    assert.error_matches(function()
      tiny.fresh("gpt2", { n_head = 3 })
    end, "n_embd, 16, must be a multiple of n_head, 3")
  end)
end)

describe("models.bert", function()
  it("has the published numbers of parameters", function()
    assert.are.equal(109514298, count_parameters("bert", {}))
    assert.are.equal(109483778, count_parameters("bert", { task = "classify" }))
  end)

  it("overfits masked tokens", function()
    local target = etude.randint(0, 300, { 2, 12 }):masked_fill(etude.arange(12):ge(6), -100)
    assert.are.equal(1, overfit(tiny.fresh("bert", { dropout = 0 }), target).masked_accuracy)
  end)

  it("overfits classes", function()
    local model = tiny.fresh("bert", { task = "classify", dropout = 0 })
    assert.are.same(
      { accuracy = 1, matthews_corr_coef = 1, binary_f1_score = 1 },
      overfit(model, etude.tensor({ 0, 1 }, "int64"))
    )
  end)

  it("overfits scores, given one class", function()
    local model = tiny.fresh("bert", { task = "classify", num_classes = 1, dropout = 0 })
    local scores = overfit(model, etude.tensor({ { -0.5 }, { 1.0 } }))
    assert.is_true(scores.mean_squared_error < 0.01)
    assert.is_near(1, scores.pearson_corr_coef, 1e-6)
  end)

  it("ignores padding", function()
    local model = tiny.model("bert", { task = "classify" })
    local batch = tiny.batch(model)
    local unpadded = model({ input = batch.input:narrow(2, 1, 9) })
    assert.is_near(0, runs.distance(model(batch)[2], unpadded[2]), 1e-5)
    assert.is_true(runs.distance(model(batch)[1], unpadded[1]) > 1e-4)
  end)
end)
