---GPT-2 (Radford et al., 2019), with options for the parts that later models changed.
local etude = require("etude")
local language = require("etude.models.parts.language")
local nn, option = etude.nn, etude.option

local SIZES = {
  ["52m"] = { n_layer = 8, n_embd = 512, n_head = 8 },
  ["83m"] = { n_layer = 10, n_embd = 640, n_head = 10 },
  ["125m"] = { n_layer = 12, n_embd = 768, n_head = 12 },
  medium = { n_layer = 24, n_embd = 1024, n_head = 16 },
  large = { n_layer = 36, n_embd = 1280, n_head = 20 },
  xl = { n_layer = 48, n_embd = 1600, n_head = 25 },
  distil = { n_layer = 6, n_embd = 768, n_head = 12 },
}

local OPTIONS = {
  size = option.choice({
    choices = { "52m", "83m", "125m", "medium", "large", "xl", "distil" },
    default = "125m",
    doc = "Gives the defaults of n_layer, n_embd and n_head.",
  }),
  vocab_size = option.integer({ default = 50257, min = 1, doc = "Token ids." }),
  n_positions = option.integer({ default = 1024, min = 1, doc = "The longest input." }),
  n_layer = option.integer({ min = 1, max = 10000, doc = "Blocks." }),
  n_embd = option.integer({ min = 1, doc = "The width." }),
  n_head = option.integer({ min = 1, doc = "Attention heads." }),
  n_inner = option.integer({ min = 1, doc = "The MLP's width; 4 n_embd by default." }),
  dropout = option.number({ default = 0.1, min = 0, below = 1, doc = "In each layer that drops." }),
  embd_pdrop = option.number({ min = 0, below = 1, doc = "Instead of dropout, on embeddings." }),
  attn_pdrop = option.number({ min = 0, below = 1, doc = "Instead of dropout, in attention." }),
  layer_norm_epsilon = option.number({ default = 1e-5, above = 0, doc = "That of the norms." }),
  initializer_range = option.number({
    default = 0.02,
    min = 0,
    doc = "The deviation of new weights.",
  }),
  positions = option.choice({
    choices = { "learned", "rotary" },
    default = "learned",
    doc = "How they are encoded.",
  }),
  norm = option.choice({
    choices = { "layer", "rms" },
    default = "layer",
    doc = "Layer norm, or RMS norm.",
  }),
  qk_norm = option.boolean({ default = false, doc = "RMS-normalise each head's query and key." }),
  activation = option.choice({
    choices = { "gelu", "squared_relu" },
    default = "gelu",
    doc = "GELU is in its tanh form.",
  }),
  zero_init_projections = option.boolean({
    default = false,
    doc = "Start each block as the identity.",
  }),
  bias = option.boolean({ default = true, doc = "In the linear layers and the layer norms." }),
  tie_embeddings = option.boolean({ default = true, doc = "If false, there is an lm_head." }),
}

---@param options table
---@return etude.Module
local function new_norm(options)
  if options.norm == "rms" then
    return nn.RMSNorm(options.n_embd, { eps = options.layer_norm_epsilon })
  end
  return nn.LayerNorm(options.n_embd, { eps = options.layer_norm_epsilon, bias = options.bias })
end

---A layer that adds to the residual stream. The more of them, the smaller each starts.
---@param inputs integer
---@param options table
---@return etude.Module
local function new_projection(inputs, options)
  local std = options.initializer_range / math.sqrt(2 * options.n_layer)
  std = options.zero_init_projections and 0 or std
  return language.linear(inputs, options.n_embd, std, options.bias)
end

---@class etude.models.SquaredReLU: etude.Module
local SquaredReLU = nn.module("SquaredReLU")

---@param x etude.Tensor
---@return etude.Tensor
function SquaredReLU:forward(x)
  return x:relu():square()
end

---@class etude.models.GPT2Attention: etude.Module
local Attention = nn.module("GPT2Attention")

---@param options table
function Attention:init(options)
  local width = options.n_embd
  self.heads = options.n_head
  self.rotary = options.positions == "rotary"
  self.c_attn = language.linear(width, 3 * width, options.initializer_range, options.bias)
  if options.qk_norm then
    self.q_norm = nn.RMSNorm(width // self.heads, { eps = options.layer_norm_epsilon })
    self.k_norm = nn.RMSNorm(width // self.heads, { eps = options.layer_norm_epsilon })
  end
  self.attend = nn.Attention({ causal = true, dropout = options.attn_pdrop or options.dropout })
  self.c_proj = new_projection(width, options)
  self.dropout = nn.Dropout(options.dropout)
end

---@param x etude.Tensor Shape (batch, length, width).
---@param mask? etude.Tensor
---@return etude.Tensor
function Attention:forward(x, mask)
  local query, key, value = table.unpack(self.c_attn(x):split(x:size(3), 3))
  query, key = language.split_heads(query, self.heads), language.split_heads(key, self.heads)
  if self.q_norm then
    query, key = self.q_norm(query), self.k_norm(key)
  end
  if self.rotary then
    query, key = etude.rotary(query), etude.rotary(key)
  end
  local attended = self.attend(query, key, language.split_heads(value, self.heads), mask)
  return self.dropout(self.c_proj(language.merge_heads(attended)))
end

---@class etude.models.GPT2MLP: etude.Module
local MLP = nn.module("GPT2MLP")

---@param options table
function MLP:init(options)
  local inner = options.n_inner or (4 * options.n_embd)
  self.c_fc = language.linear(options.n_embd, inner, options.initializer_range, options.bias)
  self.act = options.activation == "gelu" and nn.GELU({ approximate = "tanh" }) or SquaredReLU()
  self.c_proj = new_projection(inner, options)
  self.dropout = nn.Dropout(options.dropout)
end

---@param x etude.Tensor
---@return etude.Tensor
function MLP:forward(x)
  return self.dropout(self.c_proj(self.act(self.c_fc(x))))
end

---@class etude.models.GPT2Block: etude.Module
local Block = nn.module("GPT2Block")

---@param options table
function Block:init(options)
  self.ln_1 = new_norm(options)
  self.attn = Attention(options)
  self.ln_2 = new_norm(options)
  self.mlp = MLP(options)
end

---@param x etude.Tensor
---@param mask? etude.Tensor
---@return etude.Tensor
function Block:forward(x, mask)
  x = x + self.attn(self.ln_1(x), mask)
  return x + self.mlp(self.ln_2(x))
end

---@class etude.models.GPT2: etude.Model
local GPT2 = etude.model("GPT2")

---@param options table
function GPT2:init(options)
  local width, std = options.n_embd, options.initializer_range
  self.family, self.options, self.max_length = "gpt2", options, options.n_positions
  self.wte = language.embedding(options.vocab_size, width, std)
  if options.positions == "learned" then
    self.wpe = language.embedding(options.n_positions, width, std)
  end
  self.drop = nn.Dropout(options.embd_pdrop or options.dropout)
  self.h = nn.ModuleList()
  for _ = 1, options.n_layer do
    self.h:append(Block(options))
  end
  self.ln_f = new_norm(options)
  if not options.tie_embeddings then
    self.lm_head = language.linear(width, options.vocab_size, std, false)
  end
  self.metrics = { etude.metrics.LanguageCrossEntropy(), etude.metrics.LanguagePerplexity() }
end

---@param batch etude.Batch With `input`, and optionally `attention_mask`.
---@return etude.Tensor logits Shape (batch, length, vocabulary).
function GPT2:forward(batch)
  local ids = language.ids_of(self, batch)
  local x = self.wte(ids)
  if self.wpe then
    x = x + self.wpe(etude.arange(ids:size(2)))
  end
  x = self.drop(x)
  for _, block in ipairs(self.h) do
    x = block(x, batch.attention_mask)
  end
  x = self.ln_f(x)
  return self.lm_head and self.lm_head(x) or etude.linear(x, self.wte.weight)
end

---@param logits etude.Tensor
---@param batch etude.Batch Its `target` holds the token that follows each one of `input`.
---@return etude.Tensor
function GPT2:loss(logits, batch)
  return language.token_loss(logits, batch)
end

---@return etude.Batch
function GPT2:example()
  return { input = language.example_ids(self) }
end

---GPT-2 at any size.
---@param given? table
---@return etude.Model
return function(given)
  local options = option.resolve("gpt2", OPTIONS, given)
  for name, value in pairs(SIZES[options.size]) do
    options[name] = options[name] or value
  end
  if options.n_embd % options.n_head ~= 0 then
    etude.fail("gpt2: n_embd, %d, must be a multiple of n_head, %d", options.n_embd, options.n_head)
  end
  local head_width = options.n_embd // options.n_head
  if options.positions == "rotary" and head_width % 2 ~= 0 then
    etude.fail("gpt2: rotary positions need an even n_embd / n_head, but it is %d", head_width)
  end
  return GPT2(options)
end
