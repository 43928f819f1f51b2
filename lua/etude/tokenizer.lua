---Text to token ids and back: byte-level BPE, WordPiece and plain bytes.
local class = require("etude.class")
local errors = require("etude.errors")
local native = require("etude.native")
local option = require("etude.option")

---Turns text into token ids, which count from 0, and back.
---@class etude.Tokenizer: etude.Object
---@field vocab_size integer One more than the largest id.
---@field bos_id? integer The token with that role, if there is one.
---@field eos_id? integer The token with that role, if there is one.
---@field unk_id? integer The token with that role, if there is one.
---@field pad_id? integer The token with that role, if there is one.
---@field mask_id? integer The token with that role, if there is one.
---@field cls_id? integer The token with that role, if there is one.
---@field sep_id? integer The token with that role, if there is one.
---@field private _native etude.NativeTokenizer
local Tokenizer = class.new("Tokenizer")

local BYTES_OPTIONS = {
  special_tokens = option.strings({ default = {}, doc = "They get the ids from 256." }),
}
local TRAIN_OPTIONS = {
  vocab_size = option.integer({
    required = true,
    min = 1,
    doc = "The most tokens, with the 256 bytes and the special ones.",
  }),
  special_tokens = option.strings({
    default = { "<|endoftext|>" },
    doc = "They get the first ids, and are left out of the text.",
  }),
  min_frequency = option.integer({ default = 2, min = 0, doc = "Rarer pairs are not merged." }),
  encoding = option.string({ doc = "Of the files; by default told from the bytes." }),
}
local PRETRAINED_OPTIONS = { revision = option.string({ doc = "A branch, a tag or a commit." }) }
local ENCODE_OPTIONS = {
  pair = option.string({ doc = "A second text." }),
  add_special_tokens = option.boolean({
    default = true,
    doc = "Put the template's ids, such as [CLS], round the text.",
  }),
  split_special_tokens = option.boolean({
    default = false,
    doc = "Read special tokens as plain text, for text that you do not trust.",
  }),
  max_length = option.integer({
    min = 1,
    doc = "The most ids, with the template's. The longer text is cut first.",
  }),
}
local DECODER_OPTIONS =
  { skip_special_tokens = option.boolean({ default = false, doc = "Leave them out." }) }
local DECODE_OPTIONS = {
  skip_special_tokens = DECODER_OPTIONS.skip_special_tokens,
  raw = option.boolean({ default = false, doc = "Keep bytes that are not UTF-8." }),
}

---@param owner string
---@param what string
---@param value any
local function check_string(owner, what, value)
  if type(value) ~= "string" then
    errors.fail("%s takes %s, not %s", owner, what, errors.describe(value))
  end
end

---@param handle etude.NativeTokenizer
function Tokenizer:init(handle)
  if type(handle) ~= "userdata" then
    errors.fail("a Tokenizer comes from Tokenizer.from_pretrained, .from_file, .train or .bytes")
  end
  ---@cast handle etude.NativeTokenizer
  self._native = handle
  for name, value in pairs(handle:facts()) do
    self[name] = value
  end
end

---Older folders list added tokens in a file of their own, which only repeats the config in newer.
---@param tokenizer etude.Tokenizer
---@param path string
local function check_added_tokens(tokenizer, path)
  for token, id in pairs(require("etude.pretrained.config").read(path).values) do
    if tokenizer:token_to_id(tostring(token)) ~= id then
      errors.fail("%s: the token '%s' is supported only through a tokenizer.json", path, token)
    end
  end
end

---Reads the source's tokenizer.json, or else vocab.json with merges.txt, or vocab.txt.
---@param source string A Hugging Face model's name, or a folder.
---@param options? { revision?: string }
---@return etude.Tokenizer
function Tokenizer.from_pretrained(source, options)
  local owner = "Tokenizer.from_pretrained"
  check_string(owner, "a model's name or a folder", source)
  local revision = option.resolve(owner, PRETRAINED_OPTIONS, options).revision
  local function find(name)
    return require("etude.hub").file(source, name, { optional = true, revision = revision })
  end

  local whole, config = find("tokenizer.json"), find("tokenizer_config.json")
  if whole then
    return Tokenizer(native.load_tokenizer(whole, nil, nil, config))
  end
  local merges = find("merges.txt")
  local vocab = find(merges and "vocab.json" or "vocab.txt")
  if not vocab then
    errors.fail("%s has no tokenizer.json, no vocab.txt, and no vocab.json with merges.txt", source)
  end
  local tokenizer = Tokenizer(native.load_tokenizer(nil, vocab, merges, config))
  local added = find("added_tokens.json")
  if added then
    check_added_tokens(tokenizer, added)
  end
  return tokenizer
end

---@param path string
---@return string?
local function existing(path)
  local file <close> = io.open(path, "rb")
  return file and path
end

---Reads a tokenizer.json, a vocab.txt, or a vocab.json that has merges.txt beside it.
---@param path string
---@return etude.Tokenizer
function Tokenizer.from_file(path)
  check_string("Tokenizer.from_file", "a path", path)
  local folder, name = path:match("^(.-)([^/]*)$")
  local config = existing(folder .. "tokenizer_config.json")
  if name == "vocab.json" then
    return Tokenizer(native.load_tokenizer(nil, path, folder .. "merges.txt", config))
  elseif name:find("%.txt$") then
    return Tokenizer(native.load_tokenizer(nil, path, nil, config))
  end
  return Tokenizer(
    native.load_tokenizer(path, nil, nil, name == "tokenizer.json" and config or nil)
  )
end

---Each byte is its own id, and the special tokens follow from 256.
---@param options? { special_tokens?: string[] }
---@return etude.Tokenizer
function Tokenizer.bytes(options)
  local chosen = option.resolve("Tokenizer.bytes", BYTES_OPTIONS, options)
  return Tokenizer(native.byte_tokenizer(chosen.special_tokens))
end

---@class etude.TokenizerTrainOptions
---@field vocab_size integer The most tokens, with the 256 bytes and the special tokens.
---@field special_tokens? string[] They get the first ids.
---@field min_frequency? integer Rarer pairs are not merged.
---@field encoding? string Of the files.

---Learns byte-level BPE from text files.
---@param paths string|string[]
---@param options etude.TokenizerTrainOptions
---@return etude.Tokenizer
function Tokenizer.train(paths, options)
  local list = option.strings().accept(type(paths) == "string" and { paths } or paths) or {}
  if #list == 0 then
    errors.fail("Tokenizer.train takes one path or a list of them, not %s", errors.describe(paths))
  end
  local chosen = option.resolve("Tokenizer.train", TRAIN_OPTIONS, options)
  local specials, size, rarest = chosen.special_tokens, chosen.vocab_size, chosen.min_frequency
  return Tokenizer(native.train_tokenizer(list, specials, size, rarest, chosen.encoding))
end

---@class etude.EncodeOptions
---@field pair? string A second text.
---@field add_special_tokens? boolean Whether the template's ids, such as [CLS], go round the text.
---@field split_special_tokens? boolean Whether a special token in the text is read as plain text.
---@field max_length? integer The longer text loses its end until all fits.

---The ids of a text.
---@param text string
---@param options? etude.EncodeOptions
---@return integer[] ids
---@return integer[]? type_ids For a pair.
function Tokenizer:encode(text, options)
  check_string("tokenizer:encode", "a string", text)
  if options == nil then
    return self._native:encode(text)
  end
  local chosen = option.resolve("tokenizer:encode", ENCODE_OPTIONS, options)
  local bare, literal = not chosen.add_special_tokens, chosen.split_special_tokens
  return self._native:encode(text, chosen.pair, bare, literal, chosen.max_length)
end

---The text of a row of ids. An id that no token has is an error.
---@param ids integer[]|etude.Tensor
---@param options? { skip_special_tokens?: boolean, raw?: boolean }
---@return string
function Tokenizer:decode(ids, options)
  local chosen = option.resolve("tokenizer:decode", DECODE_OPTIONS, options)
  local list = native.functions.is_tensor(ids) and ids:totable() or ids
  if type(list) ~= "table" or type(list[1]) == "table" then
    errors.fail("tokenizer:decode takes one row of ids, not %s", errors.describe(ids))
  end
  local bytes = self._native:decode(list, chosen.skip_special_tokens, true)
  return chosen.raw and bytes or (native.mend_utf8(bytes, true))
end

---Gives a function from the next id to the next whole characters. Nil flushes it.
---@param options? { skip_special_tokens?: boolean }
---@return fun(id?: integer): string
function Tokenizer:decoder(options)
  local skips = option.resolve("tokenizer:decoder", DECODER_OPTIONS, options).skip_special_tokens
  local held, first = "", true
  return function(id)
    local bytes = self._native:decode({ id }, skips, first)
    first = first and bytes == ""
    local text
    text, held = native.mend_utf8(held .. bytes, id == nil)
    return text
  end
end

---Looks a token up.
---@param token string As the vocabulary spells it.
---@return integer?
function Tokenizer:token_to_id(token)
  return self._native:token_to_id(token)
end

---Looks an id up.
---@param id integer
---@return string?
function Tokenizer:id_to_token(id)
  return self._native:id_to_token(id)
end

---Sixteen hexadecimal digits, which change with anything that determines ids.
---@return string
function Tokenizer:digest()
  return self._native:digest()
end

---Writes tokenizer.json and tokenizer_config.json.
---@param folder string
function Tokenizer:save(folder)
  check_string("tokenizer:save", "a folder", folder)
  self._native:save(folder)
end

return Tokenizer
