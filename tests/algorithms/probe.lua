-- Trains a model that only records what the methods hand it.
local etude = require("etude")

local probe = {}

local Probe = etude.model("Probe")

-- Each sample has logits of its own, so that their gradient shows what the loss saw of it.
function Probe:init(shape)
  self.logits = etude.nn.Parameter(etude.arange(etude.zeros(shape):numel()):sin():reshape(shape))
  self.steps = {}
end

function Probe:forward(batch)
  table.insert(self.steps, { input = (batch.input or batch.image):totable() })
  return self.logits:narrow(1, 1, #(batch.input or batch.image)) * 1
end

function Probe:loss(outputs, batch)
  local step, target = self.steps[#self.steps], batch.target or batch.label
  step.target = step.target or target:totable()
  return etude.cross_entropy(outputs, target)
end

-- Returns, for each step, the input and the target as the model got them, the loss, its count, the
-- logits' gradient, and the target at the end of the batch. The logits never change.
function probe.train(columns, logits_shape, algorithms, options)
  options = options or {}
  etude.seed(options.seed or 0)
  local model, watcher = Probe(logits_shape), {}
  function watcher:after_backward(state)
    local step = model.steps[#model.steps]
    step.loss, step.gradient = state.loss:item(), model.logits.grad:flatten():totable()
    step.count = state.loss.count:item()
    step.final_target = (state.batch.target or state.batch.label):totable()
  end
  etude
    .Trainer({
      model = model,
      train_dataloader = etude.data.Loader(
        etude.data.tensors(columns),
        { batch_size = logits_shape[1] }
      ),
      optimizers = etude.optim.SGD({ lr = 0 }),
      max_duration = options.duration or "1ep",
      algorithms = algorithms,
      callbacks = { watcher },
    })
    :fit()
  return model.steps
end

-- Compares numbers, or nested lists of them.
function probe.assert_close(expected, actual)
  local assert = require("luassert")
  if type(expected) == "number" then
    assert.is_near(expected, actual, 1e-5)
    return
  end
  assert.are.equal(#expected, #actual)
  for index, inner in ipairs(expected) do
    probe.assert_close(inner, actual[index])
  end
end

return probe
