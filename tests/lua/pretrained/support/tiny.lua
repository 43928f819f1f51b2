-- Small models of each family that can be exported, and a batch for each.
local etude = require("etude")
local tables = require("etude.tables")

local tiny = {}

local OPTIONS = {
  gpt2 = { vocab_size = 300, n_positions = 16, n_embd = 16, n_layer = 2, n_head = 2 },
  bert = {
    vocab_size = 300,
    max_position_embeddings = 16,
    hidden_size = 16,
    num_hidden_layers = 2,
    num_attention_heads = 2,
  },
  vit = { image_size = 32, patch_size = 8, width = 16, depth = 2, heads = 2, num_classes = 3 },
  resnet = { depth = 18, num_classes = 3 },
}

function tiny.fresh(family, options)
  return etude.models[family](tables.merge(OPTIONS[family], options or {}))
end

-- In eval mode, with no two biases or norms alike.
function tiny.model(family, options)
  local model = tiny.fresh(family, options):eval()
  for _, tensor in pairs(model:parameters()) do
    if tensor:dim() <= 2 then
      tensor:detach():add_(0.1 * etude.randn_like(tensor))
    end
  end
  return model
end

function tiny.batch(model)
  if not model.max_length then
    return { input = etude.randn({ 2, 3, 32, 32 }) }
  end
  local mask = etude.arange(12):lt(etude.tensor({ { 12 }, { 9 } }, "int64")):long()
  return { input = etude.randint(1, 300, { 2, 12 }), attention_mask = mask }
end

return tiny
