local etude = require("etude")
local probe = require("algorithms.probe")
local MixUp, mixup_batch = etude.algorithms.MixUp, etude.functional.mixup_batch

local CLASSES = 7

-- Each input is its label, one-hot, so a mixed input shows the right target.
local function train(algorithms, rows)
  local labels = etude.arange(CLASSES)
  local columns = { input = labels:one_hot(CLASSES, "float32"), target = labels }
  return probe.train(columns, { rows or 4, CLASSES }, algorithms, { duration = "5ep" })
end

describe("MixUp", function()
  it("mixes inputs and labels alike, and leaves each the larger share of its own", function()
    local steps, mixed = train({ MixUp({ alpha = 1 }) }), 0
    for _, step in ipairs(steps) do
      probe.assert_close(step.input, step.target)
      for row, label in ipairs(step.final_target) do
        assert.is_true(step.input[row][label + 1] >= 0.5)
        mixed = mixed + (step.input[row][label + 1] < 0.9 and 1 or 0)
      end
    end
    assert.is_true(mixed >= 10)
  end)

  it("mixes nothing at alpha 0, or in a batch of one", function()
    for alpha, rows in pairs({ [0] = 4, [1] = 1 }) do
      for _, step in ipairs(train({ MixUp({ alpha = alpha }) }, rows)) do
        probe.assert_close(etude.tensor(step.final_target):one_hot(CLASSES):totable(), step.input)
      end
    end
  end)

  it("gives the same loss and gradient by interpolating the loss", function()
    local expected = train({ MixUp({ alpha = 1 }) })
    for index, step in ipairs(train({ MixUp({ alpha = 1, interpolate_loss = true }) })) do
      assert.are.same(step.final_target, step.target)
      probe.assert_close(expected[index].loss, step.loss)
      probe.assert_close(expected[index].gradient, step.gradient)
    end
  end)

  -- The output is the input, so the loss is 0 only if the targets are mixed as the inputs are.
  local function regression_losses(method, loss_fn)
    local x, losses = etude.arange(8):float():reshape(8, 1), {}
    local layer = etude.nn.Linear(1, 1, { bias = false })
    etude.no_grad(layer.weight.fill_, layer.weight, 1)
    local samples = etude.data.tensors({ input = x, target = x })
    local watcher = {}
    function watcher:batch_end(state)
      table.insert(losses, state.loss:item())
    end
    etude
      .Trainer({
        model = etude.Regressor(layer, { loss_fn = loss_fn }),
        train_dataloader = etude.data.Loader(samples, { batch_size = 8 }),
        optimizers = etude.optim.SGD({ lr = 0 }),
        max_duration = "3ep",
        algorithms = { method },
        callbacks = { watcher },
      })
      :fit()
    return losses
  end

  it("blends the targets of a regression", function()
    probe.assert_close({ 0, 0, 0 }, regression_losses(MixUp({ alpha = 1 })))
  end)

  it("interpolates a loss that comes in parts", function()
    local options = { alpha = 1, interpolate_loss = true }
    local whole = regression_losses(MixUp(options))
    assert.is_true(whole[1] > 0.01)
    probe.assert_close(
      whole,
      regression_losses(MixUp(options), function(outputs, target)
        local loss = etude.mse_loss(outputs, target)
        return { most = loss * 0.75, rest = loss * 0.25 }
      end)
    )
  end)

  it("draws the smaller share of Beta(alpha, alpha)", function()
    etude.seed(0)
    local x, sum = etude.zeros({ 1, 1 }), 0
    for _ = 1, 500 do
      sum = sum + select(3, mixup_batch(x, x, { alpha = 1 }))
    end
    assert.is_near(0.25, sum / 500, 0.02)
  end)

  it("takes the share and the partners in its functional form", function()
    local options = { mixing = 0.25, indices = etude.tensor({ 1, 0 }) }
    local x, y, share = mixup_batch(etude.tensor({ 0.0, 8.0 }), etude.tensor({ 3, 4 }), options)
    assert.are.same({ { 2, 6 }, { 4, 3 }, 0.25 }, { x:totable(), y:totable(), share })
  end)

  it("refuses token ids", function()
    local columns = { input = etude.arange(8):reshape(4, 2), target = etude.arange(4) }
    assert.error_matches(function()
      probe.train(columns, { 4, 4 }, { MixUp() })
    end, "MixUp blends rows of floating%-point numbers, but got int64%[4, 2%]")
  end)
end)
