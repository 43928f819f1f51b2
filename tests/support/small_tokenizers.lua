-- Small tokenizers whose ids can be worked out by hand.
local Tokenizer = require("etude").Tokenizer

local samples = {}

-- Ġ spells a space.
local BPE = [[{
  "added_tokens": [{"id": 9, "content": "<|endoftext|>", "special": true}],
  "normalizer": null,
  "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
  "post_processor": null,
  "decoder": {"type": "ByteLevel"},
  "model": {"type": "BPE", "dropout": null,
    "vocab": {"a": 0, "b": 1, "c": 2, "Ġ": 3, "bc": 4, "ab": 5, "aa": 6, "Ġa": 7, "ĠĠ": 8},
    "merges": ["b c", "a b", ["a", "a"], "Ġ a", "Ġ Ġ"]}
}]]

samples.VOCAB_TXT = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nun\n##able\n##a\ncafe\n,\n中\nCafé\n"

-- The BPE, with each text of the list replaced by the one after it.
function samples.bpe(folder, ...)
  local text, changes = BPE, { ... }
  for index = 1, #changes, 2 do
    local first, last = text:find(changes[index], 1, true)
    text = text:sub(1, assert(first, changes[index]) - 1)
      .. changes[index + 1]
      .. text:sub(last + 1)
  end
  return Tokenizer.from_file(folder:write("bpe/tokenizer.json", text))
end

-- The BPE, split by a pattern in JSON's spelling.
function samples.split_bpe(folder, pattern)
  local stages = [[{"type": "Sequence", "pretokenizers": [
    {"type": "Split", "pattern": {"Regex": "%s"}, "behavior": "Isolated"},
    {"type": "ByteLevel", "add_prefix_space": false, "use_regex": false}]}]]
  local plain = '{"type": "ByteLevel", "add_prefix_space": false}'
  return samples.bpe(folder, plain, stages:format(pattern))
end

function samples.bert(folder, config)
  folder:write("bert/tokenizer_config.json", config or "{}")
  folder:write("bert/vocab.txt", samples.VOCAB_TXT)
  return Tokenizer.from_pretrained(folder.path .. "/bert")
end

return samples
