---BERT (Devlin et al., 2019), which fills in masked tokens, classifies a text or scores it.
local BertModel = require("etude.models.parts.bert_encoder")
local etude = require("etude")
local language = require("etude.models.parts.language")
local metrics, nn, option = etude.metrics, etude.nn, etude.option

local OPTIONS = {
  task = option.choice({
    choices = { "masked", "classify" },
    default = "masked",
    doc = "The head.",
  }),
  num_classes = option.integer({ min = 1, doc = "To classify: 2 by default; 1 is regression." }),
  vocab_size = option.integer({ default = 30522, min = 1, doc = "Token ids." }),
  max_position_embeddings = option.integer({ default = 512, min = 1, doc = "The longest input." }),
  type_vocab_size = option.integer({ default = 2, min = 1, doc = "Token types." }),
  num_hidden_layers = option.integer({ default = 12, min = 1, max = 10000, doc = "Blocks." }),
  hidden_size = option.integer({ default = 768, min = 1, doc = "The width." }),
  num_attention_heads = option.integer({ default = 12, min = 1, doc = "In each block." }),
  intermediate_size = option.integer({
    min = 1,
    doc = "The MLP's width; 4 hidden_size by default.",
  }),
  dropout = option.number({ default = 0.1, min = 0, below = 1, doc = "In each layer that drops." }),
  attention_probs_dropout_prob = option.number({ min = 0, below = 1, doc = "Instead of dropout." }),
  classifier_dropout = option.number({ min = 0, below = 1, doc = "Instead of dropout." }),
  layer_norm_eps = option.number({ default = 1e-12, above = 0, doc = "Added to the variance." }),
  initializer_range = option.number({
    default = 0.02,
    min = 0,
    doc = "The deviation of new weights.",
  }),
}

---@class etude.models.BertTransform: etude.Module
local Transform = nn.module("BertPredictionHeadTransform")

---@param options table
function Transform:init(options)
  local width = options.hidden_size
  self.dense = language.linear(width, width, options.initializer_range)
  self.act = nn.GELU()
  self.LayerNorm = nn.LayerNorm(width, { eps = options.layer_norm_eps })
end

---@param x etude.Tensor
---@return etude.Tensor
function Transform:forward(x)
  return self.LayerNorm(self.act(self.dense(x)))
end

---@class etude.models.BertPredictions: etude.Module
local Predictions = nn.module("BertLMPredictionHead")

---@param options table
function Predictions:init(options)
  self.transform = Transform(options)
  self.bias = nn.Parameter(etude.zeros({ options.vocab_size }))
end

---@param x etude.Tensor
---@param word_embeddings etude.Tensor
---@return etude.Tensor
function Predictions:forward(x, word_embeddings)
  return etude.linear(self.transform(x), word_embeddings, self.bias)
end

---@class etude.models.Bert: etude.Model
---@field options table
local Bert = etude.model("Bert")

---@param options table
function Bert:init(options)
  self.family, self.options, self.max_length = "bert", options, options.max_position_embeddings
  self.bert = BertModel(options)
end

---@param batch etude.Batch With `input`, and optionally `attention_mask` and `token_type_ids`.
---@return etude.Tensor states Shape (batch, length, width).
function Bert:encode(batch)
  return self.bert(language.ids_of(self, batch), batch.attention_mask, batch.token_type_ids)
end

---@return etude.Batch
function Bert:example()
  local ids = language.example_ids(self)
  return {
    input = ids,
    attention_mask = etude.ones_like(ids),
    token_type_ids = etude.zeros_like(ids),
  }
end

---@class etude.models.BertForMaskedLM: etude.models.Bert
local Masked = etude.model("BertForMaskedLM", Bert)

---@param options table
function Masked:init(options)
  Bert.init(self, options)
  self.cls = { predictions = Predictions(options) }
  self.metrics = { metrics.LanguageCrossEntropy(), metrics.MaskedAccuracy() }
end

---@param batch etude.Batch
---@return etude.Tensor logits Shape (batch, length, vocabulary).
function Masked:forward(batch)
  return self.cls.predictions(self:encode(batch), self.bert.embeddings.word_embeddings.weight)
end

---@param logits etude.Tensor
---@param batch etude.Batch
---@return etude.Tensor
function Masked:loss(logits, batch)
  return language.token_loss(logits, batch)
end

---@param classes integer
---@return etude.Metrics
local function metrics_for(classes)
  if classes == 1 then
    return { metrics.MeanSquaredError(), metrics.PearsonCorrCoef() }
  end
  local chosen = { metrics.Accuracy(), metrics.MatthewsCorrCoef() }
  if classes == 2 then
    table.insert(chosen, metrics.BinaryF1Score())
  end
  return chosen
end

---@class etude.models.BertForSequenceClassification: etude.models.Bert
local Classifying = etude.model("BertForSequenceClassification", Bert)

---@param options table
function Classifying:init(options)
  Bert.init(self, options)
  local width, std = options.hidden_size, options.initializer_range
  self.dropout = nn.Dropout(options.classifier_dropout or options.dropout)
  self.classifier = language.linear(width, options.num_classes, std)
  self.metrics = metrics_for(options.num_classes)
end

---@param batch etude.Batch
---@return etude.Tensor logits Shape (batch, classes).
function Classifying:forward(batch)
  return self.classifier(self.dropout(self.bert.pooler(self:encode(batch))))
end

---@param logits etude.Tensor
---@param batch etude.Batch Its `target` has labels, or for regression scores of shape (batch, 1).
---@return etude.Tensor
function Classifying:loss(logits, batch)
  local compare = self.options.num_classes == 1 and etude.mse_loss or etude.cross_entropy
  return compare(logits, etude.batch_field(batch, "target"))
end

---BERT, masked or classifying. The defaults are BERT-base.
---@param given? table
---@return etude.Model
return function(given)
  local options = option.resolve("bert", OPTIONS, given)
  local width, heads = options.hidden_size, options.num_attention_heads
  options.intermediate_size = options.intermediate_size or (4 * width)
  if width % heads ~= 0 then
    etude.fail("bert: hidden_size, %d, must be a multiple of num_attention_heads, %d", width, heads)
  end
  if options.task == "classify" then
    options.num_classes = options.num_classes or 2
    return Classifying(options)
  elseif options.num_classes then
    etude.fail("bert: num_classes needs task = 'classify'")
  end
  return Masked(options)
end
