---@meta
---The bindings in lua/bindings/tokenizer.c.

---@class etude.native
local native = {}

---@class etude.NativeTokenizer
local NativeTokenizer = {}

---@return table<string, integer> facts `vocab_size`, and the ids of the roles that have a token.
function NativeTokenizer:facts() end

---@return string
function NativeTokenizer:digest() end

---@param text string
---@param pair? string
---@param bare? boolean Leaves out the template's ids.
---@param literal? boolean Reads special tokens as text.
---@param max_length? integer
---@return integer[] ids
---@return integer[]? type_ids For a pair.
function NativeTokenizer:encode(text, pair, bare, literal, max_length) end

---@param ids integer[]
---@param skips_special boolean
---@param first boolean Whether these ids start the text.
---@return string bytes Which need not be UTF-8.
function NativeTokenizer:decode(ids, skips_special, first) end

---@param token string
---@return integer?
function NativeTokenizer:token_to_id(token) end

---@param id integer
---@return string?
function NativeTokenizer:id_to_token(id) end

---@param folder string
function NativeTokenizer:save(folder) end

---@param tokenizer? string The path of tokenizer.json.
---@param vocab? string That of vocab.txt, or with `merges` of vocab.json.
---@param merges? string
---@param config? string
---@return etude.NativeTokenizer
function native.load_tokenizer(tokenizer, vocab, merges, config) end

---@param special_tokens string[]
---@return etude.NativeTokenizer
function native.byte_tokenizer(special_tokens) end

---@param paths string[]
---@param special_tokens string[]
---@param vocab_size integer
---@param min_frequency integer
---@param encoding? string
---@return etude.NativeTokenizer
function native.train_tokenizer(paths, special_tokens, vocab_size, min_frequency, encoding) end

---Replaces each sequence that is not UTF-8 by U+FFFD.
---@param bytes string
---@param is_whole boolean If not, an unfinished character at the end is held back.
---@return string text
---@return string held
function native.mend_utf8(bytes, is_whole) end
