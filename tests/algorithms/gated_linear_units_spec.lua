local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")
local transformers = require("algorithms.transformers")
local apply = etude.functional.apply_gated_linear_units

local WIDTH, INNER = 12, 20

describe("GatedLinearUnits", function()
  it("adds d f - f parameters to each layer, and f for each bias", function()
    for extra, options in pairs({
      [0] = {},
      [INNER] = { gated_layer_bias = true },
      [2 * INNER] = { gated_layer_bias = true, non_gated_layer_bias = true },
    }) do
      local model = transformers.bert()
      local before = runs.parameter_count(model)
      assert.are.equal(2, apply(model, options))
      assert.are.equal(0, apply(model, options))
      local gained = runs.parameter_count(model) - before
      assert.are.equal(2 * (WIDTH * INNER - INNER + extra), gained)
    end
  end)

  it("keeps the weights that there are, and draws the new ones as the model would", function()
    local model, before = transformers.bert({ intermediate_size = 400 }), {}
    for name, parameter in model:named_parameters() do
      before[name] = parameter:detach():normal_():totable()
    end
    apply(model, { gated_layer_bias = true })
    local after = model:state_dict()
    for name, values in pairs(before) do
      assert.are.same(values, after[name]:totable(), name)
    end
    local added = after["bert.encoder.layer.1.intermediate.non_gated.weight"]
    assert.is_near(0.5, added:std():item(), 0.03)
  end)

  it("drops the gated units, and not their projection", function()
    local model = transformers.bert()
    apply(model)
    local output = model.bert.encoder.layer[1].output
    output.dropout.p = 1
    output.dense.bias:detach():normal_()
    local x = etude.randn({ 1, 2, WIDTH })
    local expected = etude.layer_norm(x + output.dense.bias, { eps = 1e-12 })
    assert.is_near(0, transformers.distance(expected, output(etude.ones({ 1, 2, INNER }), x)), 1e-5)
  end)

  it("adds its layer before other surgery, however they are listed", function()
    local model, algorithms = transformers.bert(), etude.algorithms
    local factorize = algorithms.Factorize({ min_features = WIDTH, latent_features = 2 })
    transformers.trainer(
      model,
      transformers.tokens(2, 8),
      { factorize, algorithms.GatedLinearUnits() }
    )
    assert.is_true(
      etude.surgery.has(model.bert.encoder.layer[1].intermediate.non_gated, "Factorize")
    )
  end)

  it("restores another activation from a model folder", function()
    local folder <close> = command.temporary_folder()
    local model = transformers.bert():eval()
    apply(model, { act_fn = "silu" })
    etude.save_model(folder.path .. "/model", model)
    local loaded, batch = etude.load_model(folder.path .. "/model"), transformers.tokens(2, 8)
    assert.are.equal("SiLU", loaded.bert.encoder.layer[2].intermediate.act.class_name)
    assert.are.same(model(batch):totable(), loaded(batch):totable())
  end)

  it("refuses another family, mixed activations, and an export for Transformers", function()
    assert.error_matches(function()
      apply(transformers.gpt())
    end, "GatedLinearUnits needs a BERT, but the model is a GPT2")

    local model = transformers.bert()
    model.bert.encoder.layer[2].intermediate.act = etude.nn.ReLU()
    assert.error_matches(function()
      apply(model)
    end, "both GELU and ReLU; choose by act_fn")

    assert.are.equal(2, apply(model, { act_fn = "gelu" }))
    local folder <close> = command.temporary_folder()
    assert.error_matches(function()
      require("etude.pretrained.export").transformers(model, folder.path .. "/out")
    end, "after gated_linear_units")
  end)
end)
