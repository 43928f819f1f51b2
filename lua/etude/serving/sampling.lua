---The options that `generate`, the command and the callback share.
local option = require("etude.option")

local sampling = {}

sampling.OPTIONS = {
  max_new_tokens = option.integer({
    default = 64,
    min = 0,
    max = 1 << 23,
    doc = "The most to add.",
  }),
  temperature = option.number({
    default = 1,
    min = 0,
    doc = "Divides the logits. 0 takes the likeliest token.",
  }),
  top_k = option.integer({ min = 1, doc = "Draw only from this many of the likeliest." }),
  top_p = option.number({
    default = 1,
    above = 0,
    max = 1,
    doc = "Draw only from the likeliest that together have this probability.",
  }),
  seed = option.integer({ doc = "The same seed gives the same text." }),
  stop_at_end = option.boolean({ default = true, doc = "Stop at the end-of-text token." }),
}

return sampling
