local etude = require("etude")
local SelectiveBackprop, functional = etude.algorithms.SelectiveBackprop, etude.functional

-- Its output is its input, and it records each call.
local Echo = etude.model("Echo")

function Echo:init()
  self.weight = etude.nn.Parameter(etude.ones({ 1 }))
  self.frozen = etude.nn.ReLU():eval()
  self.calls = {}
end

function Echo:forward(batch)
  table.insert(self.calls, {
    mode = self.training and "train" or "eval",
    has_gradient = etude.is_grad_enabled(),
    frozen = not self.frozen.training,
    shape = batch.input:shape(),
    values = batch.input:flatten():totable(),
    names = batch.name,
  })
  return batch.input * self.weight
end

function Echo:loss(outputs, batch)
  return etude.mse_loss(outputs, batch.target)
end

-- The loss of a sample is the square of its value.
local function samples_of(values)
  local dataset = setmetatable({}, {
    __len = function()
      return #values
    end,
  })
  function dataset:get(index)
    return { input = { values[index] + 0.0 }, target = { 0.0 }, name = "n" .. values[index] }
  end
  return dataset
end

local function train(dataset, options, settings)
  local all = {
    model = Echo(),
    train_dataloader = etude.data.Loader(dataset, { batch_size = 8 }),
    optimizers = etude.optim.SGD({ lr = 0 }),
    max_duration = "1ep",
    algorithms = { SelectiveBackprop(options) },
    seed = 0,
  }
  for name, value in pairs(settings or {}) do
    all[name] = value
  end
  local trainer = etude.Trainer(all)
  trainer:fit()
  return all.model.calls, trainer
end

local function summary(calls)
  local words = {}
  for index, call in ipairs(calls) do
    words[index] = call.mode .. call.shape[1]
  end
  return table.concat(words, " ")
end

local VALUES = { 3, -8, 1, 7, -2, 5, 4, 6 }

-- So small a share keeps one sample, and all but surely the worst.
local WORST = { start = 0, keep = 0.001 }

describe("SelectiveBackprop", function()
  it("keeps the higher of two losses three times in four", function()
    etude.seed(0)
    local input, target, higher = etude.tensor({ 2.0, 1.0 }), etude.zeros({ 2 }), 0
    for _ = 1, 1000 do
      local kept = functional.select_using_loss(input, target, etude.nn.ReLU(), etude.mse_loss)
      higher = higher + kept:item() - 1
    end
    assert.is_near(750, higher, 40)
  end)

  it("acts from start to before end, except on every interrupt-th batch", function()
    local due = functional.should_selective_backprop
    assert.are.same({ false, true, false }, { due(0.49, 0), due(0.5, 0), due(0.9, 0) })
    assert.are.same({ false, true }, { due(0.5, 1), due(0.5, 1, { interrupt = 0 }) })
    local twice = samples_of(table.move(VALUES, 1, 8, 9, { table.unpack(VALUES) }))
    local calls, trainer = train(twice, { start = 0.25, ["end"] = 0.6 }, { max_duration = "3ep" })
    assert.are.equal("train8 train8 eval8 train4 train8 train8 train8", summary(calls))
    assert.are.equal(48, trainer.state.timestamp.sample)
    assert.are.equal("train8", summary(train(samples_of(VALUES), { start = 0, keep = 1 })))
  end)

  it("scores in evaluation mode and in microbatches, and keeps every field in step", function()
    local calls = train(samples_of(VALUES), WORST, { device_train_microbatch_size = 3 })
    assert.are.equal("eval3 eval3 eval2 train1", summary(calls))
    assert.are.same({ false, { "n4", "n6" } }, { calls[3].has_gradient, calls[3].names })
    assert.are.same({ { -8 }, { "n-8" } }, { calls[4].values, calls[4].names })
    assert.is_true(calls[4].has_gradient and calls[4].frozen)
    assert.are.equal(
      "eval4 eval4 train1",
      summary(train(samples_of(VALUES), WORST, { grad_accum = 2 }))
    )
    local fitted = train(samples_of(VALUES), WORST, { device_train_microbatch_size = "auto" })
    assert.matches("eval8 .*train1$", summary(fitted))
  end)

  it("trains on a batch of one", function()
    assert.are.equal("train1", summary(train(samples_of({ 5 }), { start = 0 })))
  end)

  it("scores small images and masks, and trains on the full ones", function()
    local images = etude.tensor(VALUES):float():reshape(8, 1, 1, 1):expand(8, 1, 4, 6):clone()
    local dataset = etude.data.tensors({ input = images, target = etude.zeros_like(images) })
    local calls = train(dataset, { start = 0, keep = 0.001, scale_factor = 0.5 })
    assert.are.same({ { 8, 1, 2, 3 }, { 1, 1, 4, 6 } }, { calls[1].shape, calls[2].shape })
    assert.are.equal(-8, calls[2].values[1])
  end)

  it("ranks by what a sample adds to a weighted loss in parts", function()
    local model = Echo()
    function model:loss(outputs, batch)
      local weight = etude.tensor({ 1.0, 100.0 })
      return { main = etude.cross_entropy(outputs, batch.target, { weight = weight }) }
    end
    local logits = etude.tensor({ { 0.0, 5.0 }, { 1.0, 1.0 } }) -- losses of 5 and 100 log 2
    local dataset = etude.data.tensors({ input = logits, target = etude.tensor({ 0, 1 }) })
    assert.are.same({ 1, 1 }, train(dataset, WORST, { model = model })[2].values)
  end)

  it("takes a sample_loss, and refuses to go without a loss for each sample", function()
    local options = { start = 0, keep = 0.001 }
    function options.sample_loss(outputs)
      return outputs
    end
    assert.are.same({ 7 }, train(samples_of(VALUES), options)[2].values)
    function options.sample_loss(outputs)
      return outputs:sum()
    end
    local model = Echo()
    assert.error_matches(function()
      train(samples_of(VALUES), options, { model = model })
    end, "needs a loss for each of the 8 samples, but got float32%[%]")
    assert.is_true(model.training)

    function model:forward(batch)
      return (batch.input * self.weight):sum()
    end
    assert.error_matches(function()
      train(samples_of(VALUES), WORST, { model = model })
    end, "outputs have no tensor with a row for each; give it the option sample_loss")
  end)

  it("refuses a start after the end", function()
    assert.error_matches(function()
      SelectiveBackprop({ start = 0.95 })
    end, "start, 0.95, must not come after end, 0.9")
  end)
end)
