local command = require("support.command")
local etude = require("etude")
local path = require("pl.path")
local runs = require("support.runs")
local suite = require("support.suite")
local utils = require("pl.utils")

local FASHION = "/usr/share/datasets/fashion-mnist"
local has_data = suite.with_zlib and path.isdir(FASHION)

describe("models.mnist", function()
  it("has 21,610 parameters", function()
    assert.are.equal(21610, runs.parameter_count(etude.models.mnist()))
  end)

  it("gives a logit for each class, from 5 by 5 pixels up", function()
    local model = etude.models.mnist({ num_classes = 3 })
    for _, side in ipairs({ 5, 28, 33 }) do
      assert.are.same({ 2, 3 }, model({ input = etude.rand({ 2, 1, side, side }) }):shape())
    end
  end)

  it("names the user's line and the layer for colour images", function()
    local _, message = pcall(etude.models.mnist(), { input = etude.rand({ 2, 3, 28, 28 }) })
    assert.matches("mnist_spec.lua:%d+: .*%(in Conv2d 'module.conv1'%)", message)
  end)
end)

describe("the quickstart", function()
  local it_with_data =
    suite.it_if(has_data and not suite.sanitized, "needs Fashion-MNIST, and no sanitizer")
  local it_with_both = suite.it_if(has_data and suite.peers, "needs Fashion-MNIST and --peers")

  it_with_data("builds at most 10 plans", function()
    local recipe = assert(utils.readfile(suite.root .. "/scripts/recipes/quickstart.lua"))
    local status, stdout, stderr = command.run_source(
      recipe .. "\nprint(etude.stats().plans_built)",
      { env = { ETUDE_EAGER = false, ETUDE_DEVICE = false } }
    )
    assert.are.equal(0, status, stderr)
    local plans = tonumber(stdout:match("(%d+)%s*$"))
    assert.is_true(plans >= 1 and plans <= 10, stdout)
  end)

  it_with_both("matches PyTorch's losses, weights and statistics for twenty steps", function()
    local steps, batch_size = 20, 128
    local script = suite.root .. "/tests/models/mnist_peer.py"
    local stdout = command.output_of({ suite.torch_python, script, FASHION, steps, batch_size })
    local peer = require("dkjson").decode(stdout)

    local model = etude.models.mnist()
    local function shaped(lists)
      local tensors = {}
      for name, own in pairs(model.module:state_dict()) do
        tensors[name] = etude.tensor(lists[name]):reshape(own:shape())
      end
      return tensors
    end
    model.module:load_state_dict(shaped(peer.before))

    local losses, recorder = {}, {}
    function recorder:batch_end(state)
      losses[#losses + 1] = state.loss:item()
    end
    etude
      .Trainer({
        model = model,
        train_dataloader = etude.data.Loader(
          etude.data.fashion_mnist("train"),
          { batch_size = batch_size }
        ),
        max_duration = steps .. "ba",
        algorithms = { etude.algorithms.ChannelsLast(), etude.algorithms.LabelSmoothing() },
        callbacks = { recorder },
      })
      :fit()

    -- Rounding grows from step to step, as it tips inputs of ReLU across 0. The weights may
    -- drift three times as far as PyTorch's own do between float32 and float64.
    assert.are.equal(steps, #losses)
    for step, loss in ipairs(losses) do
      assert.is_near(peer.losses[step], loss, step <= 3 and 2e-5 or 5e-3)
    end
    local before, after = shaped(peer.before), shaped(peer.after)
    for name, own in pairs(model.module:state_dict()) do
      local moved = (after[name] - before[name]):float():norm():item()
      assert.is_near(0, (own - after[name]):float():norm():item(), 0.06 * moved + 1e-4, name)
    end
  end)
end)
