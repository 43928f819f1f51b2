---ViT as Transformers stores it. Ours has timm's names.
local LAYERS = {
  ["patch_embed.proj"] = "vit.embeddings.patch_embeddings.projection",
  norm = "vit.layernorm",
  head = "classifier",
}
local TENSORS = {
  cls_token = "vit.embeddings.cls_token",
  pos_embed = "vit.embeddings.position_embeddings",
}
local IN_A_BLOCK = {
  norm1 = { "layernorm_before" },
  norm2 = { "layernorm_after" },
  ["attn.qkv"] = {
    "attention.attention.query",
    "attention.attention.key",
    "attention.attention.value",
  },
  ["attn.proj"] = { "attention.output.dense" },
  ["mlp.fc1"] = { "intermediate.dense" },
  ["mlp.fc2"] = { "output.dense" },
}
---For each option, Transformers' name and default.
local COUNTS = {
  image_size = { "image_size", 224 },
  patch_size = { "patch_size", 16 },
  channels = { "num_channels", 3 },
  width = { "hidden_size", 768 },
  depth = { "num_hidden_layers", 12 },
  heads = { "num_attention_heads", 12 },
  mlp_width = { "intermediate_size", 3072 },
}

local format = { family = "vit", head = "head", processor = "ViT" }

---@param config etude.pretrained.Config
---@param given table
---@return table options
---@return string[]? classes
function format.options_of(config, given)
  config:expect("hidden_act", "gelu")
  local num_classes, classes = config:labels()
  local options = {
    num_classes = num_classes,
    dropout = config:number("hidden_dropout_prob", 0),
    eps = config:number("layer_norm_eps", 1e-12),
    qkv_bias = config:flag("qkv_bias", true),
  }
  if not given.dropout and config:number("attention_probs_dropout_prob", 0) ~= options.dropout then
    local name = options.dropout > 0 and "hidden_dropout_prob" or "attention_probs_dropout_prob"
    config:refuse(name, "ViT has one rate for attention and the rest, so choose it with `dropout`")
  end
  for name, theirs in pairs(COUNTS) do
    options[name] = config:count(theirs[1], theirs[2])
  end
  return options, classes
end

---@param options table
---@return table
function format.config_of(options)
  local config = {
    model_type = "vit",
    architectures = { "ViTForImageClassification" },
    hidden_act = "gelu",
    hidden_dropout_prob = options.dropout,
    attention_probs_dropout_prob = options.dropout,
    layer_norm_eps = options.eps,
    qkv_bias = options.qkv_bias,
  }
  for name, theirs in pairs(COUNTS) do
    config[theirs[1]] = options[name]
  end
  return config
end

---@param stored string
---@return string
function format.usual_name(stored)
  return (stored:find("^vit%.") or stored:find("^classifier%.")) and stored or "vit." .. stored
end

---@param name string
---@return string[]
function format.stored_names(name)
  local block, inner, last = name:match("^blocks%.(%d+)%.(.*)%.(%l+)$")
  if not block then
    local layer, part = name:match("^(.*)%.(%l+)$")
    return { TENSORS[name] or LAYERS[layer] .. "." .. part }
  end
  local names = {}
  for index, layer in ipairs(IN_A_BLOCK[inner]) do
    names[index] = ("vit.encoder.layer.%s.%s.%s"):format(block, layer, last)
  end
  return names
end

---A file without a head has a pooler, which classification does not use.
---@param stored string
---@return boolean
function format.is_unused(stored)
  return stored:find("^vit%.pooler%.dense%.") ~= nil
end

return format
