-- Small runs for the Trainer's specs.
local etude = require("etude")
local tables = require("etude.tables")
local data, nn = etude.data, etude.nn

local runs = {}

-- y = w * x with one weight, so that steps can be worked out by hand.
runs.Line = etude.model("Line")

function runs.Line:init(weight)
  self.w = nn.Parameter(etude.tensor({ weight or 0 }, "float32"))
end

function runs.Line:forward(batch)
  return batch.input * self.w
end

function runs.Line.loss(_, outputs, batch)
  return etude.mse_loss(outputs, batch.target)
end

-- Inputs 1 to `count`, with twice that as targets.
function runs.line_loader(count, batch_size, options)
  local input = etude.arange(1, count + 1, "float32")
  options = options or {}
  options.batch_size = batch_size
  return data.Loader(data.tensors({ input = input, target = input * 2 }), options)
end

-- One epoch of two batches, unless the options say otherwise.
function runs.line(options)
  return etude.Trainer(tables.merge({
    model = runs.Line(),
    train_dataloader = runs.line_loader(4, 2),
    optimizers = etude.optim.SGD({ lr = 0.01 }),
    max_duration = "1ep",
  }, options or {}))
end

-- A seeded classifier with dropout on 22 shuffled samples. `options` may be a function, to make its
-- parts after the seed is set.
function runs.classifier(options)
  etude.seed(7)
  local samples =
    data.tensors({ input = etude.randn({ 22, 5 }), target = etude.randint(0, 3, { 22 }) })
  local layers = nn.Sequential({ nn.Linear(5, 16), nn.ReLU(), nn.Dropout(0.25), nn.Linear(16, 3) })
  return etude.Trainer(tables.merge({
    model = etude.Classifier(layers),
    train_dataloader = data.Loader(samples, { batch_size = 8, shuffle = true }),
    eval_dataloader = data.Loader(samples, { batch_size = 8 }),
    optimizers = etude.optim.AdamW({ lr = 0.01 }),
    max_duration = "2ep",
  }, type(options) == "function" and options() or options or {}))
end

-- A callback that notes each event, or what `describe(state)` says at those that are listed.
function runs.recorder(events, describe)
  local seen = {}
  local recorder = {}
  for _, event in ipairs(events or require("etude.native").event_names()) do
    recorder[event] = function(_, state)
      seen[#seen + 1] = describe and describe(state) or event
    end
  end
  return recorder, seen
end

function runs.parameter_count(model)
  local count = 0
  for _, parameter in ipairs(model:parameters()) do
    count = count + parameter:numel()
  end
  return count
end

-- The largest difference between the elements of two tensors, or a tensor and a number.
function runs.distance(a, b)
  return (a - b):abs():max():item()
end

function runs.weights(trainer)
  local values = {}
  for name, tensor in pairs(trainer.state.model:state_dict()) do
    values[name] = tensor:flatten():totable()
  end
  return values
end

function runs.largest_difference(a, b)
  local largest = 0
  for name, values in pairs(a) do
    for index, value in ipairs(values) do
      local difference = math.abs(value - b[name][index])
      largest = math.max(largest, difference == difference and difference or math.huge)
    end
  end
  return largest
end

-- A copy that later training cannot change, as a checkpoint would be.
function runs.frozen(value)
  if etude.is_tensor(value) then
    return value:detach():clone()
  elseif type(value) ~= "table" then
    return value
  end
  local copy = {}
  for key, inner in pairs(value) do
    copy[key] = runs.frozen(inner)
  end
  return copy
end

-- The whole message that `body` raises. assert.error_matches cuts its place off.
function runs.error_of(body)
  local succeeded, message = pcall(body)
  assert(not succeeded, "there was no error")
  return message
end

-- Calls `body` and returns the warnings that it gave, and then its result.
function runs.warnings(body)
  local given, original = {}, warn
  rawset(_G, "warn", function(...)
    given[#given + 1] = table.concat({ ... })
  end)
  local succeeded, result = pcall(body)
  rawset(_G, "warn", original)
  assert(succeeded, result)
  return given, result
end

-- A loader whose every epoch is this one batch.
function runs.loader_of(batch)
  local function batches()
    return coroutine.wrap(function()
      coroutine.yield(batch)
    end)
  end
  return { batches = batches }
end

return runs
