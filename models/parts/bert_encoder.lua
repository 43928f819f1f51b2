---BERT below its head. The modules nest as the published tensors' names do.
local etude = require("etude")
local language = require("etude.models.parts.language")
local nn = etude.nn

---@class etude.models.BertEmbeddings: etude.Module
local Embeddings = nn.module("BertEmbeddings")

---@param options table
function Embeddings:init(options)
  local width, std = options.hidden_size, options.initializer_range
  self.word_embeddings = language.embedding(options.vocab_size, width, std)
  self.position_embeddings = language.embedding(options.max_position_embeddings, width, std)
  self.token_type_embeddings = language.embedding(options.type_vocab_size, width, std)
  self.LayerNorm = nn.LayerNorm(width, { eps = options.layer_norm_eps })
  self.dropout = nn.Dropout(options.dropout)
end

---@param ids etude.Tensor
---@param types? etude.Tensor Without them, every token is of the first type.
---@return etude.Tensor
function Embeddings:forward(ids, types)
  types = types or etude.zeros({ 1 }, "int64")
  local x = self.word_embeddings(ids) + self.token_type_embeddings(types)
  if self.position_embeddings then
    x = x + self.position_embeddings(etude.arange(ids:size(2)))
  end
  return self.dropout(self.LayerNorm(x))
end

---@class etude.models.BertSelfAttention: etude.Module
local SelfAttention = nn.module("BertSelfAttention")

---@param options table
function SelfAttention:init(options)
  local width, std = options.hidden_size, options.initializer_range
  self.heads = options.num_attention_heads
  self.query = language.linear(width, width, std)
  self.key = language.linear(width, width, std)
  self.value = language.linear(width, width, std)
  self.attend = nn.Attention({ dropout = options.attention_probs_dropout_prob or options.dropout })
end

---@param x etude.Tensor
---@param mask? etude.Tensor
---@return etude.Tensor
function SelfAttention:forward(x, mask)
  local query = language.split_heads(self.query(x), self.heads)
  local key = language.split_heads(self.key(x), self.heads)
  local value = language.split_heads(self.value(x), self.heads)
  return language.merge_heads(self.attend(query, key, value, mask))
end

---Ends each half of a layer: projects, adds what the half began with, and normalises.
---@class etude.models.BertOutput: etude.Module
local Output = nn.module("BertOutput")

---@param inputs integer
---@param options table
function Output:init(inputs, options)
  self.dense = language.linear(inputs, options.hidden_size, options.initializer_range)
  self.dropout = nn.Dropout(options.dropout)
  self.LayerNorm = nn.LayerNorm(options.hidden_size, { eps = options.layer_norm_eps })
end

---@param x etude.Tensor
---@param residual etude.Tensor
---@return etude.Tensor
function Output:forward(x, residual)
  return self.LayerNorm(self.dropout(self.dense(x)) + residual)
end

---@class etude.models.BertIntermediate: etude.Module
local Intermediate = nn.module("BertIntermediate")

---@param options table
function Intermediate:init(options)
  local std = options.initializer_range
  self.dense = language.linear(options.hidden_size, options.intermediate_size, std)
  self.act = nn.GELU()
end

---@param x etude.Tensor
---@return etude.Tensor
function Intermediate:forward(x)
  return self.act(self.dense(x))
end

---@class etude.models.BertLayer: etude.Module
local Layer = nn.module("BertLayer")

---@param options table
function Layer:init(options)
  self.attention = { self = SelfAttention(options), output = Output(options.hidden_size, options) }
  self.intermediate = Intermediate(options)
  self.output = Output(options.intermediate_size, options)
end

---@param x etude.Tensor
---@param mask? etude.Tensor
---@return etude.Tensor
function Layer:forward(x, mask)
  x = self.attention.output(self.attention.self(x, mask), x)
  return self.output(self.intermediate(x), x)
end

---Sums a text up from the state of its first token.
---@class etude.models.BertPooler: etude.Module
local Pooler = nn.module("BertPooler")

---@param options table
function Pooler:init(options)
  self.dense = language.linear(options.hidden_size, options.hidden_size, options.initializer_range)
end

---@param states etude.Tensor
---@return etude.Tensor
function Pooler:forward(states)
  return self.dense(states:select(2, 1)):tanh()
end

---@class etude.models.BertModel: etude.Module
---@overload fun(options: table): any
local BertModel = nn.module("BertModel")

---@param options table
function BertModel:init(options)
  self.embeddings = Embeddings(options)
  self.encoder = { layer = nn.ModuleList() }
  for _ = 1, options.num_hidden_layers do
    self.encoder.layer:append(Layer(options))
  end
  if options.task == "classify" then
    self.pooler = Pooler(options)
  end
end

---@param ids etude.Tensor
---@param mask? etude.Tensor
---@param types? etude.Tensor
---@return etude.Tensor
function BertModel:forward(ids, mask, types)
  local x = self.embeddings(ids, types)
  for _, layer in ipairs(self.encoder.layer) do
    x = layer(x, mask)
  end
  return x
end

return BertModel
