local etude = require("etude")
local nn, option = etude.nn, etude.option

local ACTIVATIONS = { relu = "ReLU", gelu = "GELU", silu = "SiLU", tanh = "Tanh" }

local WIDTH = option.integer({ required = true, min = 1 })
local OPTIONS = {
  inputs = option.integer({ required = true, min = 1, doc = "Features in a sample." }),
  hidden = option.list({ default = { 128, 128 }, doc = "The width of each hidden layer." }),
  outputs = option.integer({ required = true, min = 1, doc = "Classes, or values to predict." }),
  activation = option.choice({
    choices = { "relu", "gelu", "silu", "tanh" },
    default = "relu",
    doc = "After each hidden layer.",
  }),
  dropout = option.number({ default = 0, min = 0, below = 1, doc = "After each activation." }),
  task = option.choice({
    choices = { "classification", "regression" },
    doc = "Unless given, one output is a regression and several are classes.",
  }),
}

---A multilayer perceptron. It flattens each sample, so it takes images as well as rows.
---@class etude.models.MLP: etude.Model
---@field family string
---@field options table
local MLP = etude.model("MLP")

---@param options table
function MLP:init(options)
  self.family, self.options = "mlp", options
  self.layers = nn.Sequential()
  local width = options.inputs
  for _, hidden in ipairs(options.hidden) do
    self.layers:append(nn.Linear(width, hidden))
    self.layers:append(nn[ACTIVATIONS[options.activation]]())
    self.layers:append(nn.Dropout(options.dropout))
    width = hidden
  end
  self.head = nn.Linear(width, options.outputs)

  local metrics = etude.metrics
  self.metrics = options.task == "classification" and { metrics.Accuracy(), metrics.CrossEntropy() }
    or { metrics.MeanSquaredError(), metrics.MeanAbsoluteError() }
end

---@param batch etude.Batch
---@return etude.Tensor
function MLP:forward(batch)
  return self.head(self.layers(etude.batch_field(batch, "input"):flatten(2)))
end

---@param outputs etude.Tensor
---@param batch etude.Batch
---@return etude.Tensor
function MLP:loss(outputs, batch)
  local loss = self.options.task == "classification" and etude.cross_entropy or etude.mse_loss
  return loss(outputs, etude.batch_field(batch, "target"))
end

---A network for tables.
---@param options table
---@return etude.Model
return function(options)
  options = option.resolve("mlp", OPTIONS, options)
  local hidden = {}
  for layer, width in ipairs(options.hidden) do
    hidden[layer] = option.check("mlp", "each hidden width", WIDTH, width)
  end
  options.hidden = hidden
  options.task = options.task or options.outputs == 1 and "regression" or "classification"
  if options.task == "classification" and options.outputs == 1 then
    etude.fail("mlp: classification needs an output for each class, and at least 2 classes")
  end
  return MLP(options)
end
