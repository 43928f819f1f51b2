-- Parts: the file's ending, and labelled texts.
local etude = require("etude")
local files = require("fuzz.parsers.files")

local target = {}

local ENDINGS = { jsonl = true, tsv = true }
local tokenizer = etude.Tokenizer.bytes({ special_tokens = { "<|endoftext|>" } })

function target.seeds()
  return {
    {
      "jsonl",
      '{"text":"caf\\u00e9 \\ud83d\\ude00","label":1}\n\n{"label":0,"text":"b","c":[{}]}\n',
    },
    { "tsv", "text\tlabel\nA joy\tgood\n\nToo long<|endoftext|>\tbad\n" },
  }
end

function target.read(ending, contents)
  local path = files.write(ENDINGS[ending] and "texts." .. ending or "texts.txt", contents)
  local cache = files.empty_folder("tokens")
  files.read_samples(etude.data.Text(path, {
    tokenizer = tokenizer,
    length = 4,
    documents = ending ~= "jsonl" and "paragraph" or nil,
    cache = cache,
  }))
  files.read_samples(etude.data.LabelledText(path, { tokenizer = tokenizer, cache = cache }))
end

return target
