---GPT-2 as Transformers stores it.
local errors = require("etude.errors")
local tables = require("etude.tables")

---The only values that Transformers has for these options.
local FIXED = { positions = "learned", norm = "layer", qk_norm = false, bias = true }

local format = {
  family = "gpt2",
  copies = { ["lm_head.weight"] = "transformer.wte.weight" },
  dropouts = { "embd_pdrop", "attn_pdrop" },
}

---@param config etude.pretrained.Config
---@return table
function format.options_of(config)
  config:expect("activation_function", "gelu_new", "gelu_pytorch_tanh", "gelu_fast", "relu2")
  config:expect("scale_attn_weights", true)
  config:expect("scale_attn_by_inverse_layer_idx", false)
  config:expect("add_cross_attention", false)
  return {
    vocab_size = config:count("vocab_size", 50257),
    n_positions = config:count("n_positions", 1024),
    n_layer = config:count("n_layer", 12),
    n_embd = config:count("n_embd", 768),
    n_head = config:count("n_head", 12),
    n_inner = config:count("n_inner"),
    dropout = config:number("resid_pdrop", 0.1),
    embd_pdrop = config:number("embd_pdrop", 0.1),
    attn_pdrop = config:number("attn_pdrop", 0.1),
    layer_norm_epsilon = config:number("layer_norm_epsilon", 1e-5),
    activation = config.values.activation_function == "relu2" and "squared_relu" or "gelu",
    tie_embeddings = config:flag("tie_word_embeddings", true),
  }
end

---@param options table
---@param tokenizer? table
---@return table
function format.config_of(options, tokenizer)
  for _, name in ipairs(tables.sorted_keys(FIXED)) do
    if options[name] ~= FIXED[name] then
      errors.fail(
        "Transformers' GPT-2 cannot express %s = %s",
        name,
        errors.describe(options[name])
      )
    end
  end
  return {
    model_type = "gpt2",
    architectures = { "GPT2LMHeadModel" },
    vocab_size = options.vocab_size,
    n_positions = options.n_positions,
    n_layer = options.n_layer,
    n_embd = options.n_embd,
    n_head = options.n_head,
    n_inner = options.n_inner,
    resid_pdrop = options.dropout,
    embd_pdrop = options.embd_pdrop or options.dropout,
    attn_pdrop = options.attn_pdrop or options.dropout,
    layer_norm_epsilon = options.layer_norm_epsilon,
    activation_function = options.activation == "gelu" and "gelu_new" or "relu2",
    tie_word_embeddings = options.tie_embeddings,
    bos_token_id = tokenizer and tokenizer.eos_id,
    eos_token_id = tokenizer and tokenizer.eos_id,
  }
end

---@param stored string
---@return string
function format.usual_name(stored)
  local is_whole = stored:find("^transformer%.") or stored:find("^lm_head%.")
  return is_whole and stored or "transformer." .. stored
end

---@param name string
---@return string[]
function format.stored_names(name)
  return { format.usual_name(name) }
end

---The blocks' linear layers are stored as [inputs, outputs].
---@param name string
---@return boolean
function format.is_transposed(name)
  return name:find("%.c_%l+%.weight$") ~= nil
end

---Older files hold each block's causal mask.
---@param stored string
---@return boolean
function format.is_unused(stored)
  local last = stored:match("^transformer%.h%.%d+%.attn%.([%l_]+)$")
  return last == "bias" or last == "masked_bias"
end

return format
