local etude = require("etude")
local inputs = require("limits.support.inputs")

local BYTE_LEVEL = '{"type":"ByteLevel","add_prefix_space":false,"use_regex":false}'
local BERT_TOKENS = "[UNK]\n[CLS]\n[SEP]\n"

-- A tokenizer.json with one token, and with any of these parts.
local function bpe(parts)
  local json = '{"model":{"type":"BPE","vocab":{"a":%d},"merges":[]},"added_tokens":[%s],'
    .. '"pre_tokenizer":{"type":"Sequence","pretokenizers":[%s%s]},"post_processor":%s,"more":%s}'
  return json:format(
    parts.id or 0,
    parts.added or "",
    parts.splits or "",
    BYTE_LEVEL,
    parts.processor or "null",
    parts.more or "null"
  )
end

local function split(pattern)
  return ('{"type":"Split","behavior":"Isolated","pattern":{"Regex":"%s"}},'):format(pattern)
end

-- Completes a case whose `json` gives the text of a tokenizer.json.
local function loading(case)
  case.needs = "tokenizers"
  function case.files(amount, folder)
    folder:write("tokenizer.json", case.json(amount))
  end
  function case.try()
    assert(etude.Tokenizer.from_file("tokenizer.json"):encode(case.text or "a"))
  end
  return case
end

local function load_vocabulary()
  assert(etude.Tokenizer.from_file("vocab.txt"))
end

return {
  heading = "Tokenizers",
  loading({
    what = "File of a tokenizer",
    limit = 128 << 20,
    says = "over the limit of 128 MiB",
    long = true,
    mib = 768,
    json = function(bytes)
      return inputs.padded(bpe({}), bytes)
    end,
  }),
  loading({
    what = "JSON values in a tokenizer's file",
    limit = 1 << 23,
    says = "has 8388609 values, and the limit is 8388608",
    at_limit = false,
    json = function(values)
      return inputs.filled(bpe({ more = "FILL" }), values)
    end,
  }),
  loading({
    what = "Ids",
    limit = 1 << 21,
    says = "must be from 0 to 2097151",
    json = function(ids)
      return bpe({ id = ids - 1 })
    end,
  }),
  {
    what = "Lines of `vocab.txt` or `merges.txt`",
    limit = 1 << 21,
    says = "over the limit of 2097152 lines",
    long = true,
    needs = "tokenizers",
    files = function(lines, folder)
      folder:write("vocab.txt", BERT_TOKENS .. ("a\n"):rep(lines - 3))
    end,
    try = load_vocabulary,
  },
  loading({
    what = "An added or special token",
    limit = 1024,
    says = "must have 1 to 1024 bytes",
    json = function(bytes)
      return bpe({ added = ('{"content":"%s"}'):format(("b"):rep(bytes)) })
    end,
  }),
  loading({
    what = "All added tokens together",
    limit = 16 << 20,
    says = "the added tokens are over the limit of 16 MiB in all",
    long = true,
    json = function(bytes)
      local token = '{"content":"%s"}'
      local most = (token:format(("b"):rep(1000)) .. ","):rep(bytes // 1000)
      return bpe({ added = most .. token:format(("c"):rep(bytes % 1000)) })
    end,
  }),
  {
    what = "Special tokens given to `Tokenizer.bytes` or `.train`",
    limit = 4096,
    says = "over the limit of 4096",
    at_limit = "long",
    try = function(count)
      local tokens = inputs.list(count, function(number)
        return ("<%d>"):format(number)
      end)
      assert(etude.Tokenizer.bytes({ special_tokens = tokens }).vocab_size == 256 + count)
    end,
  },
  {
    what = "Added tokens in the config beside a `vocab.txt` or `vocab.json`",
    limit = 4096,
    says = "over the limit of 4096 added tokens",
    at_limit = "long",
    needs = "tokenizers",
    files = function(count, folder)
      local tokens = inputs.numbered(count, '"#":{"content":"<#>"}')
      folder:write("tokenizer_config.json", ('{"added_tokens_decoder":{%s}}'):format(tokens))
      folder:write("vocab.txt", BERT_TOKENS)
    end,
    try = load_vocabulary,
  },
  loading({
    what = "A WordPiece token, if `max_input_chars_per_word` is higher still",
    limit = 1024,
    says = "a token is over the limit of 1024 bytes",
    json = function(bytes)
      local json = '{"pre_tokenizer":{"type":"BertPreTokenizer"},"model":{"type":"WordPiece",'
        .. '"unk_token":"?","continuing_subword_prefix":"##","max_input_chars_per_word":1000000,'
        .. '"vocab":{"?":0,"%s":1}}}'
      return json:format(("a"):rep(bytes))
    end,
  }),
  loading({
    what = "Splits of a pre-tokenizer",
    limit = 8,
    says = "over the limit of 8 splits",
    json = function(count)
      return bpe({ splits = split("a"):rep(count) })
    end,
  }),
  loading({
    what = "A split's pattern",
    limit = 65536,
    says = "a pattern is over the limit of 65536 bytes",
    json = function(bytes)
      return bpe({ splits = split("[" .. ("a"):rep(bytes - 2) .. "]") })
    end,
  }),
  loading({
    what = "Parts of a template",
    limit = 32,
    says = "a template is limited to 32 parts",
    json = function(parts)
      local first, second = '{"Sequence":{"id":"A"}}', '{"Sequence":{"id":"B"}}'
      local single = ('{"SpecialToken":{"id":"a"}},'):rep(parts - 1) .. first
      local json = '{"type":"TemplateProcessing","special_tokens":{"a":{"ids":[0]}},'
        .. '"single":[%s],"pair":[%s,%s]}'
      return bpe({ processor = json:format(single, first, second) })
    end,
  }),
  {
    what = "Text of one call",
    limit = 256 << 20,
    says = "over the limit of 268435456",
    at_limit = false,
    long = true,
    mib = 768,
    try = function(bytes)
      etude.Tokenizer.bytes():encode(("a"):rep(bytes))
    end,
  },
  loading({
    what = "a pattern that backtracks without end gives up",
    says = "the tokenizer's pattern gave up on a text",
    text = ("a"):rep(100) .. "b",
    json = function()
      return bpe({ splits = split("(a|aa)+$") })
    end,
  }),
}
