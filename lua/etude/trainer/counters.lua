---The counts of a timestamp that the Trainer logs, and that a checkpoint's name may have.
---@type string[]
return {
  "epoch",
  "batch",
  "sample",
  "token",
  "batch_in_epoch",
  "sample_in_epoch",
  "token_in_epoch",
}
