local etude = require("etude")
local run_length = require("etude.algorithms.parts.run_length")
local sequences = require("etude.algorithms.parts.sequences")
local option = etude.option

local LENGTH = option.integer({ required = true, min = 1 })
local CUTTING = {
  truncate = option.boolean({
    default = true,
    doc = "Drop the tokens past the length; `false` folds them into more rows.",
  }),
  preserve_end_of_sequence = option.boolean({
    default = false,
    doc = "In truncating, keep each row's last attended token, such as BERT's separator.",
  }),
  input_key = sequences.INPUT_KEY,
}

local ROW_LABELS = "SeqLengthWarmup cannot fold a batch whose field '%s' is %s, with no value for "
  .. "each token; set truncate = true"

---For each kept place, the token that fills it, counted through the whole batch.
---@param mask etude.Tensor
---@param length integer
---@return etude.Tensor
local function sources_keeping_end(mask, length)
  local rows, full_length = mask:size(1), mask:size(2)
  local last_attended = etude.where(mask:ne(0), etude.arange(full_length), 0):max(2)
  local places = etude.arange(length)
  local ends = last_attended:clamp(length - 1):unsqueeze(2)
  local row_starts = (etude.arange(rows) * full_length):unsqueeze(2)
  return row_starts + etude.where(places:eq(length - 1), ends, places)
end

---@param batch etude.Batch
---@param length integer
---@param options table As CUTTING declares them.
---@return etude.Batch
local function cut(batch, length, options)
  local extent = sequences.extent_of("SeqLengthWarmup", batch, options.input_key)
  if extent.length <= length then
    return batch
  elseif not options.truncate then
    return sequences.refold(batch, extent, length, ROW_LABELS)
  elseif not options.preserve_end_of_sequence then
    return sequences.map(batch, extent, function(x)
      return x:narrow(2, 1, length):contiguous()
    end)
  elseif not batch.attention_mask then
    etude.fail("SeqLengthWarmup: preserve_end_of_sequence needs the batch's attention_mask")
  end
  local sources = etude.scope(sources_keeping_end, batch.attention_mask, length)
  return sequences.map(batch, extent, function(x)
    return x:flatten(1, 2)[sources]
  end)
end

---Trains on short sequences first, and lengthens them step by step (Li et al., 2021).
---@class SeqLengthWarmup: etude.Algorithm
---@field _alibi? Alibi
---@field _has_rehearsed? boolean
---@overload fun(options?: table): SeqLengthWarmup
local SeqLengthWarmup = etude.algorithm("SeqLengthWarmup", {
  duration = option.number({
    default = 0.3,
    min = 0,
    max = 1,
    doc = "The share of the run in which the length grows.",
  }),
  min_seq_length = option.integer({ default = 8, min = 1, doc = "The first length." }),
  max_seq_length = option.integer({ default = 1024, min = 1, doc = "The last length." }),
  step_size = option.integer({ default = 8, min = 1, doc = "The tokens that each rise adds." }),
  truncate = CUTTING.truncate,
  preserve_end_of_sequence = CUTTING.preserve_end_of_sequence,
  input_key = CUTTING.input_key,
}, { phase = "resize", claims = { "set the sequences' length" } })

function SeqLengthWarmup:setup()
  local least, most = self.options.min_seq_length, self.options.max_seq_length
  if most < least then
    etude.fail("SeqLengthWarmup: max_seq_length, %d, is below min_seq_length, %d", most, least)
  end
end

---@param state etude.State
---@return integer
function SeqLengthWarmup:length_at(state)
  local options, batch, batches = self.options, state.timestamp.batch, run_length(state)
  local least, most, step = options.min_seq_length, options.max_seq_length, options.step_size
  local rises = (most - least) // step

  local done, warmup = state:elapsed_duration(), options.duration
  if batches then
    done, warmup = batch, math.floor(batches * options.duration)
    if rises > 0 and warmup >= rises then
      return math.min(most, least + step * (batch // (warmup // rises)))
    end
  end
  return done >= warmup and most or least + step * math.floor(rises * done / warmup + 1e-9)
end

---@param state etude.State
---@return false
function SeqLengthWarmup:fit_start(state)
  self._alibi, self._has_rehearsed = nil, false
  for _, method in ipairs(state.algorithms) do
    if method.class_name == "Alibi" then
      self._alibi = method --[[@as Alibi]]
    end
  end
  for _, name in ipairs({ "min_seq_length", "step_size" }) do
    if self._alibi and not self._alibi:folded_length(self.options[name]) then
      etude.fail(
        "SeqLengthWarmup cannot run together with Alibi: %s, %d, times "
          .. "train_sequence_length_scaling, %s, must be whole",
        name,
        self.options[name],
        self._alibi.options.train_sequence_length_scaling
      )
    end
  end
  return false
end

---What full-length batches would break is better found now than a third of the way into the run.
---@param state etude.State
function SeqLengthWarmup:rehearse(state)
  local longest = cut(state.batch, self.options.max_seq_length, self.options)
  state:rehearse(self._alibi and self._alibi:fold(longest) or longest)
  self._has_rehearsed = true
end

---@param state etude.State
---@param logger etude.Logger
---@return boolean acted
function SeqLengthWarmup:after_dataloader(state, logger)
  local length = self:length_at(state)
  if length < self.options.max_seq_length and not self._has_rehearsed then
    self:rehearse(state)
  end
  local whole = state.batch
  state.batch = cut(whole, length, self.options)
  local extent = sequences.extent_of("SeqLengthWarmup", state.batch, self.options.input_key)
  logger:log_metrics({
    ["seq_length_warmup/curr_seq_len"] = length,
    ["seq_length_warmup/curr_bs"] = extent.rows,
  })
  return state.batch ~= whole
end

SeqLengthWarmup.functional = {}

---@param batch etude.Batch It is left as it is.
---@param length integer
---@param options? { truncate?: boolean, preserve_end_of_sequence?: boolean, input_key?: string }
---@return etude.Batch
function SeqLengthWarmup.functional.set_batch_sequence_length(batch, length, options)
  local name = "set_batch_sequence_length"
  option.check(name, "the batch", option.table({ required = true }), batch)
  length = option.check(name, "the length", LENGTH, length)
  return cut(batch, length, option.resolve(name, CUTTING, options))
end

return SeqLengthWarmup
