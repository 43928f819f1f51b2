local checks = require("algorithms.layer_checks")
local etude = require("etude")
local runs = require("support.runs")
local nn, surgery, apply_factorization =
  etude.nn, etude.surgery, etude.functional.apply_factorization

-- The first `count` cosine waves, which are orthonormal rows.
local function waves(count, length)
  local frequencies = (etude.arange(count) + 0.5):unsqueeze(2)
  return (frequencies * (etude.arange(length) + 0.5) * (math.pi / length)):cos()
    * (2 / length) ^ 0.5
end

-- The norm of what factorising loses of a weight with these singular values.
local function error_of(outputs, inputs, spectrum, rank)
  local weight = (waves(#spectrum, outputs):t() * spectrum):matmul(waves(#spectrum, inputs))
  local model = nn.Sequential({ nn.Linear(inputs, outputs) })
  model[1].weight:detach():copy_(weight)
  assert.are.equal(1, apply_factorization(model, { min_features = 1, latent_features = rank }))
  return (surgery.whole_weight(model[1]) - weight):double():norm():item(), model
end

describe("Factorize", function()
  before_each(function()
    etude.seed(1)
  end)

  it("leaves a 3x3 convolution from 512 to 512 channels with 655,872 parameters", function()
    local _ <close> = etude.scope()
    local model = nn.Sequential({ nn.Conv2d(512, 512, 3) })
    assert.are.equal(1, apply_factorization(model))
    assert.are.equal(655872, runs.parameter_count(model))
    assert.are.same({ "0.bias", "0.down_weight", "0.up_weight" }, checks.names(model))
    assert.are.equal(0, apply_factorization(model))
  end)

  it("loses within 1% of what the truncated SVD would", function()
    local index = etude.arange(1, 41, "float32")
    local spectra =
      { index ^ -0.25, index ^ -1, index ^ -2, etude.pow(0.7, index), index ^ -1 * 1e-6 }
    for _, spectrum in ipairs(spectra) do
      local least = spectrum:slice(1, 11):norm():item()
      assert.is_near(1, error_of(40, 56, spectrum, 10) / least, 0.01)
      assert.is_near(1, error_of(56, 40, spectrum, 10) / least, 0.01)
    end
  end)

  it("keeps a weight of lower rank, and leaves one of zeros able to learn", function()
    assert.is_near(0, error_of(16, 24, etude.tensor({ 2.0, 1.0 }), 6), 1e-4)
    local lost, model = error_of(16, 24, etude.tensor({ 0.0 }), 6)
    assert.are.equal(0, lost)
    model(etude.randn({ 2, 24 })):sin():sum():backward()
    assert.is_true(model[1].down_weight.grad:norm(2):min():item() > 0)
  end)

  it("keeps what a convolution of that rank computes, with its geometry and no new bias", function()
    for _, bias in ipairs({ true, false }) do
      local conv = nn.Conv2d(6, 8, { 3, 2 }, { stride = 2, padding = 1, dilation = 2, bias = bias })
      local weight = etude.randn({ 8, 3 }):matmul(etude.randn({ 3, 36 })) / 8
      conv.weight:detach():copy_(weight:reshape({ 8, 6, 3, 2 }))
      local model, x = nn.Sequential({ conv }), etude.randn({ 2, 6, 7, 7 })
      local before = model(x)
      apply_factorization(model, { min_channels = 6, latent_channels = 0.5 })
      assert.are.equal(3 * 36 + 8 * 3 + (bias and 8 or 0), runs.parameter_count(model))
      checks.assert_near(before, model(x), 1e-3)
    end
  end)

  it("keeps a weight's type, and keeps a frozen one frozen", function()
    local model = nn.Sequential({ nn.Linear(8, 8) }):to("bfloat16"):requires_grad(false)
    apply_factorization(model, { min_features = 8 })
    for _, parameter in ipairs(model:parameters()) do
      assert.are.same({ "bfloat16", false }, { parameter:dtype(), parameter:needs_grad() })
    end
  end)

  it("declines layers that are narrow, grouped, tied, or no cheaper", function()
    local function assert_declines(layers, options)
      options.min_channels, options.min_features = 8, 8
      checks.assert_finds_nothing(
        apply_factorization,
        nn.Sequential(layers),
        options,
        "wide enough"
      )
    end
    assert_declines({ nn.Linear(7, 64), nn.Conv2d(64, 7, 3) }, {})
    assert_declines({ nn.Conv2d(16, 16, 3, { groups = 2 }) }, {})
    assert_declines({ nn.Linear(8, 8) }, { latent_features = 4 })
    assert_declines({ nn.Linear(8, 8) }, { factorize_linears = false })
    assert_declines({ nn.Conv2d(8, 8, 3) }, { factorize_convs = false })
    local table_of_words, head = nn.Embedding(8, 8), nn.Linear(8, 8)
    head.weight = table_of_words.weight
    assert_declines({ table_of_words, head }, {})
  end)

  it("has Composer's other defaults as an algorithm, and logs its counts", function()
    local options = etude.algorithms.Factorize().options
    local sizes = { options.min_channels, options.min_features, options.latent_features }
    assert.are.same({ 256, 256, 128 }, sizes)

    local method =
      etude.algorithms.Factorize({ min_channels = 8, min_features = 8, latent_features = 2 })
    local model = nn.Sequential({ nn.Conv2d(8, 8, 1), nn.Linear(8, 8), nn.Linear(8, 8) })
    local logged = checks.hyperparameters(method, model)
    assert.are.equal(1, logged["factorize/num_conv2d_replacements"])
    assert.are.equal(2, logged["factorize/num_linear_replacements"])
  end)

  it("takes adapters, which cannot be merged", function()
    local model = nn.Sequential({ nn.Linear(8, 8) })
    apply_factorization(model, { min_features = 8 })
    assert.are.equal(1, etude.lora.apply(model, { rank = 2 }))
    assert.error_matches(function()
      etude.lora.merge(model)
    end, "cannot fold an adapter into '0'")
    assert.is_false(model[1].up_weight:needs_grad())
  end)
end)
