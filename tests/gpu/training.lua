-- A small CNN and a small GPT. Their samples are plain numbers, so each batch has to be uploaded.
local etude = require("etude")
local tables = require("etude.tables")
local nn = etude.nn

local training = { STEPS = 10 }

local BATCH_SIZE, SIDE, LENGTH, VOCABULARY = 4, 8, 12, 23

local subjects = {}

function subjects.cnn()
  local model = etude.Classifier(nn.Sequential({
    nn.Conv2d(3, 8, 3, { padding = 1, bias = false }),
    nn.BatchNorm2d(8),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Conv2d(8, 16, 3, { stride = 2, padding = 1 }),
    nn.ReLU(),
    nn.Flatten(),
    nn.Dropout(0.1),
    nn.Linear(64, 2),
  }))
  local function batch(number)
    local pixels, labels = {}, {}
    for row = 1, BATCH_SIZE do
      labels[row] = (number + row) % 2
      for _ = 1, 3 * SIDE * SIDE do
        pixels[#pixels + 1] = math.sin((#pixels) ^ 2 + number) + labels[row]
      end
    end
    local input = etude.tensor(pixels):reshape(BATCH_SIZE, 3, SIDE, SIDE)
    return { input = input, target = etude.tensor(labels) }
  end
  return model, batch, etude.optim.SGD({ lr = 0.03, momentum = 0.9, weight_decay = 1e-3 })
end

function subjects.gpt()
  local model = etude.models.gpt2({
    vocab_size = VOCABULARY,
    n_positions = LENGTH,
    n_layer = 2,
    n_embd = 16,
    n_head = 2,
    dropout = 0.1,
  })
  local function batch(number)
    local rows = {}
    for row = 1, BATCH_SIZE do
      rows[row] = {}
      for position = 1, LENGTH + 1 do
        rows[row][position] = (number + row + position) % 5
      end
    end
    local tokens = etude.tensor(rows)
    return { input = tokens:narrow(2, 1, LENGTH), target = tokens:narrow(2, 2, LENGTH) }
  end
  return model, batch, etude.optim.AdamW({ lr = 0.02 })
end

local function loader_of(batch)
  local loader = {}
  function loader.batches(_, position)
    local number = position.first_batch
    return function()
      number = number + 1
      return batch(number)
    end
  end
  return loader
end

-- Returns the loss of each step, of "cnn" or "gpt".
function training.losses(subject, options)
  etude.seed(5)
  local model, batch, optimizer = subjects[subject]()
  local losses, recorder = {}, {}
  function recorder.batch_end(_, state)
    losses[state.timestamp.batch] = state.loss:item()
  end
  local trainer <close> = etude.Trainer(tables.merge({
    model = model,
    train_dataloader = loader_of(batch),
    optimizers = optimizer,
    schedulers = etude.schedulers.Linear(),
    max_duration = training.STEPS .. "ba",
    callbacks = { recorder },
    progress_bar = false,
  }, options or {}))
  trainer:fit()
  return losses
end

-- Raises an error unless the losses that both have are near, by a share of the first.
function training.compare(expected, actual, tolerance)
  assert(actual[training.STEPS], "the run did not end")
  for step, loss in pairs(actual) do
    local is_near = math.abs(loss - expected[step]) <= tolerance * expected[1]
    assert(is_near, ("step %d has the loss %s, not %s"):format(step, loss, expected[step]))
  end
end

return training
