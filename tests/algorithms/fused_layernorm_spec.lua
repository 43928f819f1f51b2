local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")
local transformers = require("algorithms.transformers")
local functional, nn = etude.functional, etude.nn

describe("FusedLayerNorm", function()
  it("keeps gain, bias and eps, in values and gradients", function()
    local model = nn.Sequential({ nn.LayerNorm(5, { eps = 0.1 }) })
    local gain, bias = model[1].weight, model[1].bias
    gain:detach():normal_()
    bias:detach():normal_()
    local x, dy = etude.randn({ 3, 5 }):requires_grad(), etude.randn({ 3, 5 })
    local function results_of(y)
      local loss = (y * dy):sum()
      x.grad, gain.grad, bias.grad = nil, nil, nil
      loss:backward()
      return { y:detach(), x.grad:clone(), gain.grad:clone(), bias.grad:clone() }
    end
    local centred = x - x:mean(2, { keepdim = true })
    local variance = centred:square():mean(2, { keepdim = true })
    local expected = results_of(centred / (variance + 0.1):sqrt() * gain + bias)

    assert.are.equal(1, functional.apply_fused_layernorm(model))
    for index, result in ipairs(results_of(model(x))) do
      assert.is_near(0, transformers.distance(expected[index], result), 1e-5)
    end
  end)

  it("counts the norms once, and is recorded", function()
    local model = transformers.gpt()
    assert.are.equal(5, functional.apply_fused_layernorm(model))
    assert.are.equal(0, functional.apply_fused_layernorm(model))
    assert.are.same({ { name = "fused_layernorm", options = {} } }, etude.surgery.record(model))
  end)

  it("warns when there is none", function()
    local warnings, count = runs.warnings(function()
      return functional.apply_fused_layernorm(transformers.gpt({ norm = "rms" }))
    end)
    assert.are.equal(0, count)
    assert.matches("it has no LayerNorm", table.concat(warnings))
  end)

  it(
    "lets a model be exported for Transformers, as do the others that keep its function",
    function()
      local folder <close> = command.temporary_folder()
      local model, batch = transformers.gpt():eval(), transformers.tokens(2, 8)
      functional.apply_fused_layernorm(model)
      functional.apply_low_precision_layernorm(model)
      functional.apply_gyro_dropout(model)
      require("etude.pretrained.export").transformers(model, folder.path .. "/out")
      local loaded = etude.models.from_pretrained(folder.path .. "/out")
      assert.is_near(0, transformers.distance(model(batch), loaded(batch)), 1e-5)
    end
  )
end)
