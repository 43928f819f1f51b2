local etude = require("etude")
local sequences = require("etude.algorithms.parts.sequences")
local option, surgery = etude.option, etude.surgery

local MAX_SEQUENCE_LENGTH = option.integer({
  required = true,
  min = 1,
  doc = "The longest input that the model will take, in evaluation and generation too.",
})

local ROW_LABELS = "Alibi cannot fold a batch whose field '%s' is %s, with no value for each "
  .. "token; set train_sequence_length_scaling = 1"

---Each drops a family's own positions, and lists the layers that attend.
---@type table<string, fun(model: any): any[]>
local FAMILIES = {}

function FAMILIES.gpt2(model)
  model.wpe = nil
  local layers = {}
  for index, block in ipairs(model.h) do
    block.attn.rotary, layers[index] = false, block.attn.attend
  end
  return layers
end

function FAMILIES.bert(model)
  model.bert.embeddings.position_embeddings = nil
  local layers = {}
  for index, layer in ipairs(model.bert.encoder.layer) do
    layers[index] = layer.attention.self.attend
  end
  return layers
end

local apply_alibi = surgery.define("alibi", {
  max_sequence_length = MAX_SEQUENCE_LENGTH,
}, function(root, options)
  local count = 0
  for _, model in ipairs(root:modules()) do
    if FAMILIES[model.family] then
      for _, layer in ipairs(FAMILIES[model.family](model)) do
        count, layer.alibi = count + (layer.alibi and 0 or 1), true
      end
      model.max_length, count = options.max_sequence_length, count + 1
    end
  end
  return count, "it knows GPT-2 and BERT; give your own attention layers the option alibi = true"
end)

---Replaces position embeddings by a penalty on distance in attention, and trains on shorter rows
---(Press et al., 2021).
---@class Alibi: etude.Algorithm
---@field _folds? boolean
---@overload fun(options: table): Alibi
local Alibi = etude.algorithm("Alibi", {
  max_sequence_length = MAX_SEQUENCE_LENGTH,
  train_sequence_length_scaling = option.number({
    default = 0.25,
    above = 0,
    doc = "Training batches are folded into rows of this share of their length; 1 leaves them.",
  }),
  input_key = sequences.INPUT_KEY,
}, { phase = "surgery", claims = { "set the attention's positions" } })

Alibi.functional = { apply_alibi = apply_alibi }

---@param model etude.Module
---@return boolean
local function has_alibi(model)
  for _, module in ipairs(model:modules()) do
    if rawget(module, "alibi") then
      return true
    end
  end
  return false
end

---@param state etude.State
---@return boolean acted
function Alibi:init(state)
  local changed =
    apply_alibi(state.model, { max_sequence_length = self.options.max_sequence_length })
  -- With its positions still learned, a model would never train those past the folded length.
  self._folds = has_alibi(state.model) and self.options.train_sequence_length_scaling ~= 1
  return changed > 0
end

---@param length integer
---@return integer? # Nil unless it is whole.
function Alibi:folded_length(length)
  local exact = self._folds and length * self.options.train_sequence_length_scaling or length
  local nearest = math.floor(exact + 0.5)
  return math.abs(exact - nearest) < 1e-9 * exact and nearest or nil
end

---@param batch etude.Batch
---@return etude.Batch
function Alibi:fold(batch)
  if not self._folds then
    return batch
  end
  local extent = sequences.extent_of("Alibi", batch, self.options.input_key)
  local length = self:folded_length(extent.length)
    or etude.fail(
      "Alibi: train_sequence_length_scaling, %s, must give a whole length, but rows have %d tokens",
      self.options.train_sequence_length_scaling,
      extent.length
    )
  ---@cast length integer
  return sequences.refold(batch, extent, math.min(length, extent.rows * extent.length), ROW_LABELS)
end

---An event later than the methods that drop rows or cut them, since its phase is its surgery's.
---@param state etude.State
---@return boolean acted
function Alibi:batch_start(state)
  state.batch = self:fold(state.batch)
  return self._folds == true
end

return Alibi
