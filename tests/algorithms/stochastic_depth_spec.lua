local checks = require("algorithms.layer_checks")
local etude = require("etude")
local residual = require("etude.models.parts.residual")
local runs = require("support.runs")
local tables = require("etude.tables")
local data, nn, StochasticDepth = etude.data, etude.nn, etude.algorithms.StochasticDepth

local BASIC = { target_layer_name = "ResNetBasicBlock" }

local function basic(options)
  return tables.merge(BASIC, options)
end

local function apply(model, options)
  return etude.functional.apply_stochastic_depth(model, basic(options))
end

-- Its batch norms have fixed statistics, so that samples do not mix.
local function blocks(count)
  local model = nn.Sequential()
  for _ = 1, count do
    local block = residual.BasicBlock(2, 2)
    block.bn1:eval()
    block.bn2:eval()
    model:append(block)
  end
  return model
end

local function trainer_of(model, method, options)
  local samples = { input = etude.rand({ 8, 2, 3, 3 }), target = etude.rand({ 8, 2, 3, 3 }) }
  return etude.Trainer(tables.merge({
    model = etude.Regressor(nn.Sequential({ model, nn.Conv2d(2, 2, 1) })),
    train_dataloader = data.Loader(data.tensors(samples), { batch_size = 8 }),
    optimizers = etude.optim.SGD({ lr = 0.05, momentum = 0.9 }),
    max_duration = "8ba",
    algorithms = StochasticDepth(basic(method)),
  }, options or {}))
end

describe("StochasticDepth", function()
  before_each(function()
    etude.seed(1)
  end)

  it("gives block i of N the rate times i / N, or the rate", function()
    for distribution, expected in pairs({ linear = { 0.125, 0.25 }, uniform = { 0.25, 0.25 } }) do
      local model, options = blocks(2), { drop_rate = 0.25, drop_distribution = distribution }
      local names = checks.names(model)
      assert.are.equal(2, apply(model, options))
      assert.are.equal(0, apply(model, options))
      assert.are.same(expected, { model[1].drop_rate, model[2].drop_rate })
      assert.are.same(names, checks.names(model))
    end
  end)

  for method, draws in pairs({ block = 600, sample = 1 }) do
    it("has evaluation's output as its mean before the last ReLU, by " .. method, function()
      local model, rows = blocks(1), 600 // draws
      model[1].activation = function(x)
        return x
      end
      local x = etude.randn({ 1, 2, 3, 3 })
      local branch = model[1]:branch(x)
      apply(model, { drop_rate = 0.3, stochastic_method = method })
      local _ <close> = etude.no_grad()
      local total = 0
      for _ = 1, draws do
        total = total + model(x:expand({ rows, 2, 3, 3 })):sum(1, { keepdim = true })
      end
      checks.assert_near(x + branch * 0.7, model:eval()(x))
      local three_deviations = 3 * math.sqrt(0.3 * 0.7 / 600) * branch:abs():max():item()
      checks.assert_near(model(x), total / 600, three_deviations)
    end)
  end

  it("records nothing for a dropped block, forward or backward", function()
    local function tasks_of(model)
      local x = etude.ones({ 2, 2, 3, 3 }):requires_grad()
      etude.synchronize()
      local before = etude.stats().tasks_run
      etude.scope(function()
        model(x):sum():backward()
      end)
      assert.are.equal(36, x.grad:sum():item())
      return etude.stats().tasks_run - before
    end
    local model = blocks(3):train()
    apply(model, { drop_rate = 1, drop_distribution = "uniform" })
    assert.are.equal(tasks_of(nn.Identity()), tasks_of(model))
    assert.is_nil(model[1].conv1.weight.grad)
    assert.are.equal(0, model[1].bn1.num_batches_tracked:item())
  end)

  it("still runs the shortcut of a dropped bottleneck", function()
    local block, x = residual.Bottleneck(4, 2, { stride = 2 }), etude.randn({ 2, 4, 4, 4 })
    local model = nn.Sequential({ block })
    apply(model, { target_layer_name = "ResNetBottleneck", drop_rate = 1 })
    assert.are.same(block.downsample(x):relu():totable(), model(x):totable())
  end)

  for _, method in ipairs({ "block", "sample" }) do
    it("draws for microbatches what one batch would, by " .. method, function()
      local function weights(size)
        etude.seed(2)
        local model, options = blocks(4), { drop_rate = 0.7, stochastic_method = method }
        trainer_of(model, options, { device_train_microbatch_size = size }):fit()
        return model:state_dict()
      end
      local whole = weights(8)
      for name, tensor in pairs(weights(3)) do
        checks.assert_near(whole[name], tensor, 1e-5, name)
      end
    end)
  end

  it("warms up to the whole rate, and stays there", function()
    for _, warmup in ipairs({ 0.5, "0.5dur", "4ba" }) do
      local model = blocks(2)
      local recorder, rates = runs.recorder({ "before_forward" }, function()
        return model[1].drop_rate
      end)
      trainer_of(model, { drop_rate = 1, drop_warmup = warmup }, { callbacks = recorder }):fit()
      assert.are.same({ 0, 0.125, 0.25, 0.375, 0.5, 0.5, 0.5, 0.5 }, rates)
    end
  end)

  it("fits microbatches to a step that drops nothing", function()
    local model, rehearsed, run = blocks(1), 0, 0
    model[1].conv1:register_forward_hook(function()
      rehearsed = rehearsed + (etude.is_rehearsing() and 1 or 0)
      run = run + (etude.is_rehearsing() and 0 or 1)
    end)
    trainer_of(model, { drop_rate = 1 }, { device_train_microbatch_size = "auto" }):fit()
    assert.is_true(rehearsed > 0)
    assert.are.equal(0, run)
  end)

  it("shares a plan among the patterns that keep as many blocks of one shape", function()
    local method = { drop_rate = 0.5, drop_distribution = "uniform" }
    local trainer = trainer_of(blocks(6), method, { max_duration = "30ba" })
    trainer:fit()
    local before = etude.stats().plans_built
    trainer:fit({ duration = "40ba" })
    assert.is_true(etude.stats().plans_built - before <= 7) -- 64 patterns keep 0 to 6 blocks
  end)

  it("refuses bad options, and warns if nothing matches", function()
    for message, options in pairs({
      ["target_layer_name"] = {},
      ["from 0 to 1"] = basic({ drop_warmup = 2 }),
      ["'block' only"] = basic({ drop_warmup = 0.1, stochastic_method = "sample" }),
    }) do
      assert.error_matches(function()
        StochasticDepth(options)
      end, message)
    end
    local bottlenecks = { target_layer_name = "ResNetBottleneck" }
    checks.assert_finds_nothing(apply, blocks(1), bottlenecks, "ResNetBottleneck")
  end)
end)
