-- Tiny models and data for the shared suites. Each epoch has batches of 8, 8 and 1 samples.
local command = require("support.command")
local etude = require("etude")
local residual = require("etude.models.parts.residual")
local tables = require("etude.tables")
local data, nn = etude.data, etude.nn

local SAMPLES, BATCH_SIZE, SIDE, CLASSES, LENGTH, VOCABULARY = 17, 8, 16, 3, 16, 20
local IGNORED = -100

local subjects = {}

-- It has a layer for each surgery to find.
local function convolutions()
  return nn.Sequential({
    nn.Conv2d(1, 8, 3, { padding = 1, bias = false }),
    nn.BatchNorm2d(8),
    nn.ReLU(),
    nn.MaxPool2d(2),
    residual.Bottleneck(8, 4, { stride = 2 }),
    residual.Bottleneck(16, 4, {}),
    nn.Conv2d(16, 16, 3, { padding = 1 }),
    nn.GroupNorm(2, 16),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Dropout(0.1),
    nn.Linear(16, CLASSES),
  })
end

local function idx_file(sizes, stop)
  local values = etude.randint(0, stop, sizes):flatten():totable()
  local header = string.pack(">BBBB" .. ("I4"):rep(#sizes), 0, 0, 8, #sizes, table.unpack(sizes))
  return header .. string.char(table.unpack(values))
end

local make = {}

-- From files, since some methods act on 8-bit pixels in the loader.
function make.images()
  local folder <close> = command.temporary_folder()
  local images = folder:write("images", idx_file({ SAMPLES, SIDE, SIDE }, 256))
  local labels = folder:write("labels", idx_file({ SAMPLES }, CLASSES))
  return etude.Classifier(convolutions()), data.idx(images, labels, { transform = {} })
end

function make.masks()
  local layers = nn.Sequential({
    nn.Conv2d(1, 8, 3, { padding = 1, bias = false }),
    nn.BatchNorm2d(8),
    nn.ReLU(),
    nn.MaxPool2d(3, { stride = 1, padding = 1 }),
    nn.Conv2d(8, 8, 3, { padding = 1 }),
    nn.Conv2d(8, CLASSES, 1),
  })
  local labels = etude.randint(-1, CLASSES, { SAMPLES, SIDE, SIDE })
  return etude.Classifier(layers),
    data.tensors({
      input = etude.rand({ SAMPLES, 1, SIDE, SIDE }),
      target = etude.where(labels:lt(0), IGNORED, labels),
    })
end

local function tokens()
  return etude.randint(0, VOCABULARY, { SAMPLES, LENGTH })
end

function make.gpt()
  local sizes =
    { vocab_size = VOCABULARY, n_positions = LENGTH, n_layer = 2, n_embd = 16, n_head = 2 }
  return etude.models.gpt2(sizes), data.tensors({ input = tokens(), target = tokens() })
end

function make.bert()
  local model = etude.models.bert({
    task = "classify",
    vocab_size = VOCABULARY,
    max_position_embeddings = LENGTH,
    num_hidden_layers = 2,
    hidden_size = 16,
    num_attention_heads = 2,
  })
  local lengths = etude.randint(2, LENGTH + 1, { SAMPLES, 1 })
  return model,
    data.tensors({
      input = tokens(),
      attention_mask = etude.arange(LENGTH):lt(lengths),
      target = etude.randint(0, 2, { SAMPLES }),
    })
end

-- Makes the subject afresh from the seed, and a Trainer for it with the cases' methods.
function subjects.trainer(subject, cases, options)
  etude.seed(3)
  local model, samples = make[subject]()
  local methods = {}
  for index, case in ipairs(cases) do
    methods[index] = case.make()
  end
  return etude.Trainer(tables.merge({
    model = model,
    algorithms = methods,
    train_dataloader = data.Loader(samples, { batch_size = BATCH_SIZE, shuffle = true }),
    eval_dataloader = data.Loader(samples, { batch_size = BATCH_SIZE }),
    optimizers = etude.optim.SGD({ lr = 0.02, momentum = 0.9, weight_decay = 1e-3 }),
    schedulers = etude.schedulers.Linear(),
    max_duration = "4ep",
    eval_interval = "2ep",
  }, options or {}))
end

-- Trains to the end, and returns the weights and the last evaluation's metrics, as lists by name.
function subjects.outcome(trainer)
  local _ <close> = trainer
  trainer:fit()
  local outcome = {}
  for name, tensor in pairs(trainer.state.model:state_dict()) do
    outcome[name] = tensor:flatten():totable()
  end
  for name, value in pairs(trainer:eval().eval) do
    outcome["metric " .. name] = { value }
  end
  return outcome
end

function subjects.assert_finite(outcome)
  for name, values in pairs(outcome) do
    for _, value in ipairs(values) do
      assert(value - value == 0, name .. " is not finite")
    end
  end
end

return subjects
