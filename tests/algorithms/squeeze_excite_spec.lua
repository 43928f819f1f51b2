local checks = require("algorithms.layer_checks")
local etude = require("etude")
local runs = require("support.runs")
local nn, apply_squeeze_excite = etude.nn, etude.functional.apply_squeeze_excite

describe("SqueezeExcite", function()
  it("adds 2 * C * latent parameters at each site", function()
    for latent, width in pairs({ [3] = 3, [0.45] = 4, [0.01] = 1 }) do
      local model = nn.Sequential({ nn.Conv2d(7, 8, 1), nn.Conv2d(8, 10, 1), nn.Conv2d(10, 7, 1) })
      local before = runs.parameter_count(model)
      local options = { min_channels = 8, latent_channels = latent }
      assert.are.equal(1, apply_squeeze_excite(model, options))
      assert.are.equal(0, apply_squeeze_excite(model, options))
      assert.are.equal(before + 2 * 10 * width, runs.parameter_count(model))
    end
  end)

  it("halves the output exactly when the second weight is 0", function()
    local model, x = nn.Sequential({ nn.Conv2d(4, 6, 3) }), etude.randn({ 2, 4, 5, 5 })
    local halved = (model(x) / 2):totable()
    apply_squeeze_excite(model, { min_channels = 4 })
    nn.init.zeros_(model[1].excite_weight)
    assert.are.same(halved, model(x):totable())
  end)

  it("is trained by an optimizer with groups that was bound before", function()
    etude.seed(1)
    local model = nn.Sequential({ nn.Conv2d(4, 4, 1) })
    local optimizer = etude.optim.SGD({ lr = 1, groups = { { match = "bias$", lr = 0 } } })
    optimizer:bind(model)
    apply_squeeze_excite(model, { min_channels = 4 })
    local before = model[1].excite_weight:totable()
    model(etude.randn({ 2, 4, 3, 3 })):sum():backward()
    optimizer:step()
    assert.are_not.same(before, model[1].excite_weight:totable())
  end)

  it("keeps names, logs its count, and warns if nothing matches", function()
    local model = nn.Sequential({ nn.Conv2d(128, 128, 1) })
    local logged = checks.hyperparameters(etude.algorithms.SqueezeExcite(), model)
    assert.are.equal(1, logged["squeeze_excite/num_squeeze_excite_layers"])
    local names = { "0.bias", "0.excite_weight", "0.squeeze_weight", "0.weight" }
    assert.are.same(names, checks.names(model))
    local narrow = nn.Sequential({ nn.Conv2d(127, 128, 1) })
    checks.assert_finds_nothing(apply_squeeze_excite, narrow, {}, "128 channels")
  end)
end)
