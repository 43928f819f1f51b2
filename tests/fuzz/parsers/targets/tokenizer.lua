-- Parts: a text to encode; tokenizer_config.json; tokenizer.json, vocab.json or vocab.txt; merges.txt.
local Tokenizer = require("etude").Tokenizer
local files = require("fuzz.parsers.files")

local target = {}

local TEXT = "Unable caf\u{E9}, ab  12 \u{4E2D}<|endoftext|>[MASK]"
local WORDS = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nun\n##able\ncafe\n,\n\u{4E2D}\n"
local VOCAB = '{"a":0,"b":1,"\u{120}":2,"ab":3,"\u{120}ab":4,"1":5}'
local BPE = ([=[{"added_tokens":[{"id":6,"content":"<|endoftext|>","special":true,"lstrip":true}],
"normalizer":{"type":"NFC"},"pre_tokenizer":{"type":"Sequence","pretokenizers":[
{"type":"Digits","individual_digits":true},
{"type":"Split","pattern":{"Regex":" ?\\p{L}+|\\s+(?!\\S)"},"behavior":"Isolated"},
{"type":"ByteLevel","add_prefix_space":false,"use_regex":false}]},
"post_processor":{"type":"RobertaProcessing","sep":["<|endoftext|>",6],"cls":["<|endoftext|>",6]},
"decoder":{"type":"ByteLevel"},
"model":{"type":"BPE","ignore_merges":false,"vocab":%s,"merges":["a b",["Ġ","ab"]]}}]=]):format(
  VOCAB
)

function target.seeds()
  files.write(files.empty_folder("seed") .. "/vocab.txt", WORDS)
  Tokenizer.from_file("seed/vocab.txt"):save("seed")
  local word_piece = files.read("seed/tokenizer.json"):gsub("\n%s*", "")
  return {
    { TEXT, '{"eos_token":{"content":"<|endoftext|>"}}', BPE, "" },
    { TEXT, files.read("seed/tokenizer_config.json"), word_piece, "" },
    { TEXT, '{"do_lower_case":false,"strip_accents":true}', WORDS, "" },
    { TEXT, "{}", VOCAB, "#version: 0.2\na b\n\u{120} ab\n" },
  }
end

function target.read(text, config, vocabulary, merges)
  local folder, name = files.empty_folder("given"), "vocab.txt"
  if merges ~= "" then
    name = "vocab.json"
    files.write(folder .. "/merges.txt", merges)
  elseif vocabulary:find("^{") then
    name = "tokenizer.json"
  end
  files.write(folder .. "/tokenizer_config.json", config)
  local tokenizer = Tokenizer.from_file(files.write(folder .. "/" .. name, vocabulary))
  local ids = tokenizer:encode(text, { pair = "ab" })
  tokenizer:decode(ids)

  tokenizer:save("saved")
  local is_read, again = pcall(Tokenizer.from_file, "saved/tokenizer.json")
  files.promise(is_read, "a saved tokenizer loads: " .. tostring(again))
  local same_ids = table.concat(again:encode(text, { pair = "ab" }), " ") == table.concat(ids, " ")
  files.promise(same_ids and again:digest() == tokenizer:digest(), "saving changes no tokenizer")
end

return target
