-- etude run tokenizer.lua TEXT_DATA_FOLDER
-- Prints, for each job, its name and the best of several rounds in seconds of processor time.
local etude = require("etude")

local ROUNDS = 5
local MODELS = { { "gpt2", "openai-community/gpt2" }, { "bert", "google-bert/bert-base-uncased" } }
local folder = assert(arg[1], "give the folder that has wikitext-2 and tinyshakespeare.txt")

---@param name string
---@param job fun(prepared: any): any
---@param prepare? fun(): any Runs before each round, untimed.
local function measure(name, job, prepare)
  local best = math.huge
  for _ = 1, ROUNDS do
    local prepared = prepare and prepare()
    collectgarbage()
    local start = os.clock()
    job(prepared)
    best = math.min(best, os.clock() - start)
  end
  print(name, best)
end

local lines = {}
for line in io.lines(folder .. "/wikitext-2/test.txt", "L") do
  lines[#lines + 1] = line
end
local whole = table.concat(lines)

for _, model in ipairs(MODELS) do
  local name, path = model[1], assert(etude.hub.file(model[2], "tokenizer.json"))
  -- Each round has a new tokenizer, whose word cache is empty.
  local function load()
    return etude.Tokenizer.from_file(path)
  end
  measure(name .. "-load", load)
  measure(name .. "-whole", function(tokenizer)
    tokenizer:encode(whole)
  end, load)
  measure(name .. "-lines", function(tokenizer)
    for _, line in ipairs(lines) do
      tokenizer:encode(line)
    end
  end, load)
end

measure("train", function()
  etude.Tokenizer.train(folder .. "/tinyshakespeare.txt", { vocab_size = 8000 })
end)
