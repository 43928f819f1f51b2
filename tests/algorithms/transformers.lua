-- Tiny transformers, and runs that note what they are given.
local etude = require("etude")
local tables = require("etude.tables")

local transformers = {}

function transformers.gpt(options)
  local sizes = { vocab_size = 20, n_positions = 16, n_layer = 2, n_embd = 12, n_head = 3 }
  return etude.models.gpt2(tables.merge(sizes, { initializer_range = 0.5 }, options or {}))
end

function transformers.bert(options)
  return etude.models.bert(tables.merge({
    vocab_size = 20,
    max_position_embeddings = 16,
    num_hidden_layers = 2,
    hidden_size = 12,
    num_attention_heads = 3,
    intermediate_size = 20,
    initializer_range = 0.5,
  }, options or {}))
end

function transformers.tokens(rows, length)
  local function draw()
    return etude.randint(0, 20, { rows, length })
  end
  return { input = draw(), target = draw() }
end

function transformers.trainer(model, columns, algorithms, options)
  local samples = etude.data.tensors(columns)
  return etude.Trainer(tables.merge({
    model = model,
    train_dataloader = etude.data.Loader(samples, { batch_size = #samples }),
    optimizers = etude.optim.SGD({ lr = 0.01 }),
    algorithms = algorithms,
    max_duration = "1ep",
  }, options or {}))
end

-- Returns the batch of each step, as the model got it.
function transformers.batches(model, columns, algorithms, options)
  local batches, watcher = {}, {}
  function watcher:before_forward(state)
    table.insert(batches, tables.merge(state.batch))
  end
  options = tables.merge(options or {}, { callbacks = { watcher } })
  transformers.trainer(model, columns, algorithms, options):fit()
  return batches
end

function transformers.distance(a, b)
  return (a:float() - b:float()):abs():max():item()
end

return transformers
