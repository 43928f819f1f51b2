---The run's length in batches, if that can be known: not in samples, tokens or seconds.
---@param state etude.State
---@return integer?
return function(state)
  local duration, epoch_length = state.max_duration, state.train_dataloader_len
  local batches_per_unit = duration.unit == "ba" and 1 or duration.unit == "ep" and epoch_length
  return batches_per_unit and math.floor(duration.value * batches_per_unit) or nil
end
