---BERT as Transformers stores it.
local option = require("etude.option")

local COUNTS = {
  vocab_size = 30522,
  max_position_embeddings = 512,
  type_vocab_size = 2,
  num_hidden_layers = 12,
  hidden_size = 768,
  num_attention_heads = 12,
  intermediate_size = 3072,
}
local BODY = { embeddings = true, encoder = true, pooler = true }

local format = {
  family = "bert",
  head = "classifier",
  neck = "bert.pooler.dense",
  copies = {
    ["cls.predictions.decoder.weight"] = "bert.embeddings.word_embeddings.weight",
    ["cls.predictions.decoder.bias"] = "cls.predictions.bias",
  },
  dropouts = { "attention_probs_dropout_prob", "classifier_dropout" },
}

---@param config etude.pretrained.Config
---@param given table
---@return table options
---@return string[]? classes
function format.options_of(config, given)
  config:expect("hidden_act", "gelu")
  config:expect("position_embedding_type", "absolute")
  config:expect("is_decoder", false)
  config:expect("add_cross_attention", false)
  local architecture = config:get("architectures", option.list(), {})[1]
  local classifies = given.num_classes or architecture == "BertForSequenceClassification"
  local options = {
    task = given.task or classifies and "classify" or "masked",
    dropout = config:number("hidden_dropout_prob", 0.1),
    attention_probs_dropout_prob = config:number("attention_probs_dropout_prob", 0.1),
    classifier_dropout = config:number("classifier_dropout"),
    layer_norm_eps = config:number("layer_norm_eps", 1e-12),
    initializer_range = config:number("initializer_range", 0.02),
  }
  for name, default in pairs(COUNTS) do
    options[name] = config:count(name, default)
  end

  local classes
  if options.task == "masked" then
    config:expect("tie_word_embeddings", true)
  elseif not given.num_classes then
    options.num_classes, classes = config:labels()
    config:expect(
      "problem_type",
      options.num_classes == 1 and "regression" or "single_label_classification"
    )
  end
  return options, classes
end

---@param options table
---@param tokenizer? table
---@return table
function format.config_of(options, tokenizer)
  local is_masked = options.task == "masked"
  local config = {
    model_type = "bert",
    architectures = { is_masked and "BertForMaskedLM" or "BertForSequenceClassification" },
    hidden_act = "gelu",
    hidden_dropout_prob = options.dropout,
    attention_probs_dropout_prob = options.attention_probs_dropout_prob or options.dropout,
    classifier_dropout = options.classifier_dropout,
    layer_norm_eps = options.layer_norm_eps,
    initializer_range = options.initializer_range,
    pad_token_id = tokenizer and tokenizer.pad_id,
  }
  for name in pairs(COUNTS) do
    config[name] = options[name]
  end
  return config
end

---@param stored string
---@return string
function format.usual_name(stored)
  local name = stored:gsub("LayerNorm%.gamma$", "LayerNorm.weight")
  name = name:gsub("LayerNorm%.beta$", "LayerNorm.bias")
  return BODY[name:match("^[^.]*")] and "bert." .. name or name
end

---@param name string
---@return string[]
function format.stored_names(name)
  return { name }
end

---What only another task needs, and the list of positions that older files hold.
---@param stored string
---@param options table
---@return boolean
function format.is_unused(stored, options)
  local other_task = options.task == "masked" and "^bert%.pooler%.dense%." or "^cls%.predictions%."
  return stored == "bert.embeddings.position_ids"
    or stored:find("^cls%.seq_relationship%.") ~= nil
    or stored:find(other_task) ~= nil
end

return format
