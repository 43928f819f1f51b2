---What `etude bench` trains. The optimizers' settings are spelt out to match PyTorch's.

---@alias etude.cli.BatchMaker fun(etude: etude, rows?: integer, length?: integer): table

---@class etude.cli.Workload
---@field batch etude.cli.BatchMaker Random samples, as many as a step takes.
---@field has_length? boolean
---@field model fun(etude: etude): table
---@field optimizer fun(etude: etude): table

---@param shape integer[]
---@param classes integer
---@return etude.cli.BatchMaker
local function labelled(shape, classes)
  return function(etude, rows)
    rows = rows or shape[1]
    local input = etude.randn({ rows, table.unpack(shape, 2) })
    return { input = input, target = etude.randint(0, classes, { rows }) }
  end
end

---@param etude etude
---@return table
local function adamw(etude)
  return etude.optim.AdamW({ lr = 1e-4, weight_decay = 1e-2 })
end

---@param etude etude
---@return table
local function sgd(etude)
  return etude.optim.SGD({ lr = 0.01, momentum = 0.9, weight_decay = 5e-4 })
end

---@param shape integer[] The rows and the length of a batch.
---@param options table Those of the model.
---@return etude.cli.Workload
local function gpt(shape, options)
  return {
    batch = function(etude, rows, length)
      local tokens, sizes = options.vocab_size, { rows or shape[1], length or shape[2] }
      return { input = etude.randint(0, tokens, sizes), target = etude.randint(0, tokens, sizes) }
    end,
    has_length = true,
    model = function(etude)
      return etude.models.gpt2(options)
    end,
    optimizer = adamw,
  }
end

---@type table<string, etude.cli.Workload>
return {
  mlp = {
    batch = labelled({ 32, 64 }, 10),
    model = function(etude)
      local nn = etude.nn
      return etude.Classifier(nn.Sequential({
        nn.Linear(64, 128),
        nn.ReLU(),
        nn.Linear(128, 128),
        nn.ReLU(),
        nn.Linear(128, 10),
      }))
    end,
    optimizer = adamw,
  },
  mnist = {
    batch = labelled({ 128, 1, 28, 28 }, 10),
    model = function(etude)
      return etude.models.mnist()
    end,
    optimizer = sgd,
  },
  resnet56 = {
    batch = labelled({ 128, 3, 32, 32 }, 10),
    model = function(etude)
      return etude.models.resnet({ depth = 56, num_classes = 10 })
    end,
    optimizer = sgd,
  },
  resnet50 = {
    batch = labelled({ 16, 3, 224, 224 }, 1000),
    model = function(etude)
      return etude.models.resnet({ depth = 50 })
    end,
    optimizer = sgd,
  },
  ["gpt-small"] = gpt(
    { 16, 256 },
    { vocab_size = 256, n_positions = 256, n_embd = 256, n_head = 4, n_layer = 4, dropout = 0 }
  ),
  gpt2 = gpt(
    { 4, 256 },
    { vocab_size = 50257, n_positions = 1024, n_embd = 768, n_head = 12, n_layer = 12, dropout = 0 }
  ),
}
