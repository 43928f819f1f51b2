local command = require("support.command")
local etude = require("etude")
local samples = require("support.small_tokenizers")
local suite = require("support.suite")

local Tokenizer = etude.Tokenizer

local folder = command.folder_for_each_test()

describe("Tokenizer.bytes", function()
  it("gives each byte its own id, and special tokens the next", function()
    assert.are.same({ 0, 97, 32, 195, 169, 255 }, Tokenizer.bytes():encode("\0a é\255"))
    assert.are.equal(256, Tokenizer.bytes().vocab_size)
    assert.is_nil(Tokenizer.bytes().eos_id)
    local marked = Tokenizer.bytes({ special_tokens = { "<pad>", "<|endoftext|>", "«é»" } })
    assert.are.same({ 259, 256, 257 }, { marked.vocab_size, marked.pad_id, marked.eos_id })
    assert.are.same({ 97, 257, 60 }, marked:encode("a<|endoftext|><"))
    assert.are.equal("«é»a", marked:decode({ 258, 97 }))
    assert.are.equal("a", marked:decode({ 258, 97 }, { skip_special_tokens = true }))
    assert.are.same(
      { 60, 112, 97, 100, 62 },
      marked:encode("<pad>", { split_special_tokens = true })
    )
  end)

  it("decodes what is not UTF-8 as U+FFFD, or raw", function()
    local bytes = Tokenizer.bytes()
    local ids = bytes:encode("a\xF0\x9F\x99b\xC0\x80\xED\xA0\xE2\x82")
    assert.are.equal("a\u{FFFD}b" .. ("\u{FFFD}"):rep(5), bytes:decode(ids))
    assert.are.equal(string.char(table.unpack(ids)), bytes:decode(ids, { raw = true }))
    assert.are.equal("hi", bytes:decode(etude.tensor({ 104, 105 }, "int64")))
  end)

  it("streams whole characters", function()
    local next_text, texts = Tokenizer.bytes():decoder(), {}
    for index, id in ipairs({ 97, 0xF0, 0x9F, 0x99, 0x82, 0xC3, 98, 0xE2 }) do
      texts[index] = next_text(id)
    end
    assert.are.same({ "a", "", "", "", "🙂", "", "\u{FFFD}b", "" }, texts)
    assert.are.same({ "\u{FFFD}", "" }, { next_text(nil), next_text(nil) })
  end)

  it("names what is wrong with a call", function()
    local bytes = Tokenizer.bytes()
    local function refuses(message, method, ...)
      local ok, problem = pcall(method, ...)
      assert.is_false(ok)
      assert.matches(message, problem, 1, true)
    end
    refuses("takes a string, not 5", bytes.encode, bytes, 5)
    refuses("did you mean 'max_length'", bytes.encode, bytes, "a", { max_lenght = 1 })
    refuses("no token has the id 256", bytes.decode, bytes, { 256 })
    refuses("no token has the id -100", bytes.decode, bytes, { -100 })
    refuses("no token has the id 1.5", bytes.decode, bytes, { 1.5 })
    refuses("one row of ids", bytes.decode, bytes, { { 1 } })
    refuses("'<a>' is given twice", Tokenizer.bytes, { special_tokens = { "<a>", "<a>" } })
    refuses("two characters or more", Tokenizer.bytes, { special_tokens = { "é" } })
    refuses("comes from Tokenizer.from_pretrained", Tokenizer, "gpt2")
  end)
end)

describe("byte-level BPE", function()
  suite.it_with_tokenizers("merges by rank, then from the left, and within words", function()
    local bpe = samples.bpe(folder)
    assert.are.same({ 0, 4 }, bpe:encode("abc"))
    assert.are.same({ 6, 0 }, bpe:encode("aaa"))
    assert.are.same({ 1, 8, 7, 8, 9, 5 }, bpe:encode("b   a  <|endoftext|>ab"))
    assert.are.same({}, bpe:encode(""))
    assert.are.equal("b   a", bpe:decode({ 1, 8, 7 }))
    assert.are.same({ "Ġa", 7 }, { bpe:id_to_token(7), bpe:token_to_id("Ġa") })
  end)

  suite.it_with_tokenizers("adds a space in front of each stretch, if the file says so", function()
    local bpe = samples.bpe(folder, '"add_prefix_space": false', '"add_prefix_space": true')
    assert.are.same({ 7, 9, 7, 9, 7 }, bpe:encode("a<|endoftext|> a<|endoftext|>a"))
  end)

  suite.it_with_tokenizers("splits by the file's pattern", function()
    assert.are.same({ 5, 2, 3, 0 }, samples.split_bpe(folder, [[c|\\s]]):encode("abc a"))
  end)

  suite.it_with_tokenizers("loses no byte of any text", function()
    local path = folder:write("a.txt", ("the café, 12 🙂 it's\n"):rep(9))
    local trained = Tokenizer.train(path, { vocab_size = 300 })
    local parts =
      { " ", "\n", "'", "s", "the", "é", "🙂", "\0", "\xFF", "\xE2\x82", "\x80", "\u{A0}" }
    math.randomseed(1)
    for _ = 1, 500 do
      local text = ("x"):rep(8):gsub(".", function()
        return parts[math.random(#parts)]
      end)
      assert.are.equal(text, trained:decode(trained:encode(text), { raw = true }))
    end
  end)

  -- In quadratic time, any of these would outlast the test run's deadline.
  suite.it_with_tokenizers("takes a megabyte without spaces, of spaces, or of accents", function()
    local size = 1 << 20
    assert.are.equal(size // 2, #samples.bpe(folder):encode(("a"):rep(size)))
    local patterned = samples.split_bpe(folder, [[\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+|\\p{L}+]])
    assert.are.equal(size // 2, #patterned:encode((" "):rep(size)))
    assert.are.equal(size // 2, #patterned:encode(("a\xFF"):rep(size // 2)))
    local bert = samples.bert(folder)
    assert.are.same({ 2, 1, 3 }, bert:encode(("a"):rep(size)))
    assert.are.same({ 2, 8, 3 }, bert:encode("cafe" .. ("\u{301}\u{323}"):rep(size // 4)))
  end)
end)

describe("WordPiece", function()
  suite.it_with_tokenizers("folds case and accents, and drops control characters", function()
    local bert = samples.bert(folder)
    local ids = bert:encode("UN\u{200B}able\xFF,CAFÉ\t中中 unb [MASK]")
    assert.are.same({ 2, 5, 6, 9, 8, 10, 10, 1, 4, 3 }, ids)
    assert.are.equal("unable, cafe 中 中", bert:decode(ids, { skip_special_tokens = true }))
    local roles = { bert.pad_id, bert.unk_id, bert.cls_id, bert.sep_id, bert.mask_id, bert.eos_id }
    assert.are.same({ 0, 1, 2, 3, 4 }, roles)
  end)

  suite.it_with_tokenizers("keeps them if the config says so", function()
    local cased = samples.bert(folder, '{"do_lower_case": false}')
    assert.are.same({ 11, 1 }, cased:encode("Café café", { add_special_tokens = false }))
  end)

  suite.it_with_tokenizers("frames a pair, and shortens the longer text first", function()
    local bert = samples.bert(folder)
    local ids, types = bert:encode("un un un un", { pair = ", ,", max_length = 8 })
    assert.are.same({ 2, 5, 5, 5, 3, 9, 9, 3 }, ids)
    assert.are.same({ 0, 0, 0, 0, 0, 1, 1, 1 }, types)
    assert.are.same({ 2, 5, 3 }, bert:encode("un cafe", { max_length = 3 }))
    assert.error_matches(function()
      bert:encode("un", { pair = "un", max_length = 2 })
    end, "max_length is 2, but the tokenizer adds 3 special tokens")
  end)

  suite.it_with_tokenizers("streams words with the spaces between them", function()
    local next_text = samples.bert(folder):decoder({ skip_special_tokens = true })
    local texts = { next_text(2), next_text(5), next_text(6), next_text(8), next_text(9) }
    assert.are.same({ "", "un", "able", " cafe", "," }, texts)
  end)
end)
