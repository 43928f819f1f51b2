---etude run generate.lua MODEL TOKENS: prints the least seconds that greedy decoding takes a token.
local etude = require("etude")

local ROUNDS = 3

local model, tokens = etude.models.from_pretrained(arg[1]), math.tointeger(arg[2])
local options = { max_new_tokens = tokens, temperature = 0, stop_at_end = false }
local least = math.huge
for _ = 1, ROUNDS do
  local start = etude.now()
  model:generate("The meaning of life is", options)
  least = math.min(least, (etude.now() - start) / tokens)
end
print(least)
