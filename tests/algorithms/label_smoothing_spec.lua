local etude = require("etude")
local probe = require("algorithms.probe")
local LabelSmoothing = etude.algorithms.LabelSmoothing

local function train(target, shape, options)
  local columns = { input = etude.zeros({ #target, 1 }), target = etude.tensor(target) }
  return probe.train(columns, shape, { LabelSmoothing(options) })
end

describe("LabelSmoothing", function()
  it("softens the targets for the loss only", function()
    local step = train({ 1 }, { 1, 4 })[1]
    probe.assert_close({ { 0.025, 0.925, 0.025, 0.025 } }, step.target)
    assert.are.same({ 1 }, step.final_target)
  end)

  it("gives the loss of the formula", function()
    local total = math.log(math.exp(math.sin(0)) + math.exp(math.sin(1)))
    local expected = total - 0.25 * math.sin(0) - 0.75 * math.sin(1)
    probe.assert_close(expected, train({ 1 }, { 1, 2 }, { smoothing = 0.5 })[1].loss)
  end)

  it("keeps ignored labels out of the loss and the gradient", function()
    local step, alone = train({ 1, -100 }, { 2, 2 })[1], train({ 1 }, { 1, 2 })[1]
    assert.are.same({ 0, 0 }, step.target[2])
    probe.assert_close(alone.loss, step.loss)
    probe.assert_close({ alone.gradient[1], alone.gradient[2], 0, 0 }, step.gradient)
  end)

  it("smooths each pixel of a mask", function()
    local step = train({ { { 0, -100, 1 } } }, { 1, 2, 1, 3 }, { smoothing = 0.2 })[1]
    probe.assert_close({ { { { 0.9, 0, 0.1 } }, { { 0.1, 0, 0.9 } } } }, step.target)
  end)

  it("smooths dense targets, and a short last batch", function()
    local steps = train({ { 1.0, 0 }, { 0, 1 }, { 0.25, 0.75 } }, { 2, 2 }, { smoothing = 0.5 })
    probe.assert_close({ { 0.375, 0.625 } }, steps[2].target)
  end)

  it("smooths each token over the vocabulary, also if that is as long as the row", function()
    for _, row in ipairs({ { 1, -100, 0 }, { 1, -100 } }) do
      local model = etude.models.gpt2({ vocab_size = 2, n_layer = 1, n_embd = 4, n_head = 1 })
      local batch = { input = etude.zeros({ 1, #row }, "int64"), target = etude.tensor({ row }) }
      local state = { model = model, batch = batch, outputs = model(batch) }
      LabelSmoothing({ smoothing = 0.5 }):before_loss(state)
      assert.are.same({ { 0.25, 0.75 }, { 0, 0 } }, batch.target[1]:narrow(1, 1, 2):totable())
    end
  end)

  it("finds the targets under another name", function()
    local columns = { image = etude.zeros({ 1, 1 }), label = etude.tensor({ 0 }) }
    local method = LabelSmoothing({ smoothing = 1, target_key = "label" })
    probe.assert_close({ { 0.5, 0.5 } }, probe.train(columns, { 1, 2 }, { method })[1].target)
  end)

  it("reports a label past the classes", function()
    assert.error_matches(function()
      train({ 255 }, { 1, 4 })
    end, "255")
  end)

  it("says that it needs logits", function()
    assert.error_matches(function()
      LabelSmoothing():before_loss({ outputs = {}, batch = { target = etude.tensor({ 0 }) } })
    end, "LabelSmoothing needs the model to return logits")
  end)
end)
