local checks = require("algorithms.layer_checks")
local etude = require("etude")
local residual = require("etude.models.parts.residual")
local nn, functional = etude.nn, etude.functional

local LORA = { etude.lora.apply, { rank = 2, targets = "conv" } }
local SURGERIES = {
  { functional.apply_blurpool, { min_channels = 4, blur_first = false } },
  { functional.apply_factorization, { min_channels = 4, latent_channels = 3 } },
  { functional.apply_ghost_batchnorm, { ghost_batch_size = 2 } },
  { functional.apply_squeeze_excite, { min_channels = 4, latent_channels = 2 } },
  { functional.apply_stochastic_depth, { target_layer_name = "ResNetBasicBlock", drop_rate = 0 } },
  { functional.apply_weight_standardization },
  LORA,
}

local function outcome(surgeries)
  etude.seed(1)
  local model = nn.Sequential({ residual.BasicBlock(4, 8, { stride = 2 }) })
  for _, step in ipairs(surgeries) do
    assert.is_true(step[1](model, step[2]) > 0)
  end
  local x = etude.randn({ 4, 4, 6, 6 })
  local unadapted = model(x):totable()
  if model[1].conv1.lora_B then
    nn.init.normal_(model[1].conv1.lora_B)
    assert.are_not.same(unadapted, model(x):totable())
  end
  return { names = checks.names(model), output = model(x):totable() }
end

describe("the surgeries on convolutions, and LoRA,", function()
  it("give the same model in either order of any two", function()
    for first = 1, #SURGERIES do
      for second = first + 1, #SURGERIES do
        local a, b = SURGERIES[first], SURGERIES[second]
        assert.are.same(outcome({ a, b }), outcome({ b, a }), first .. " and " .. second)
      end
    end
  end)

  it("give the same model in any rotation of all", function()
    local order = table.move(SURGERIES, 1, #SURGERIES, 1, {})
    local expected = outcome(order)
    for _ = 2, #order do
      table.insert(order, table.remove(order, 1))
      assert.are.same(expected, outcome(order))
    end
  end)
end)
