local command = require("support.command")
local etude = require("etude")
local samples = require("support.small_tokenizers")
local suite = require("support.suite")

local Tokenizer = etude.Tokenizer

local folder = command.folder_for_each_test()

describe("a tokenizer's files", function()
  it("are refused by name when missing, cut short or of another kind", function()
    for text, message in pairs({
      ['{"model": {'] = "tokenizer.json is not valid JSON",
      ["[]"] = "tokenizer.json must hold a JSON object",
      ['{"a": 1}'] = "has no 'model'",
    }) do
      assert.error_matches(function()
        Tokenizer.from_file(folder:write("a/tokenizer.json", text))
      end, message)
    end
    assert.error_matches(function()
      Tokenizer.from_pretrained(folder.path)
    end, "has no tokenizer.json, no vocab.txt")
  end)

  suite.it_with_tokenizers("are refused by the part that is unsupported or wrong", function()
    for _, case in ipairs({
      { '"BPE"', '"Unigram"', "the model 'Unigram' is not supported" },
      { '"normalizer": null', '"normalizer": {"type": "NFKC"}', "normalizer 'NFKC'" },
      { '"ByteLevel", "add', '"Metaspace", "add', "pre-tokenizer 'Metaspace'" },
      { '"ByteLevel"}', '"Fuse"}', "decoder 'Fuse'" },
      { '"post_processor": null', '"post_processor": {"type": "X"}', "post-processor 'X'" },
      { '"post_processor": null', '"post_processor": {"type": "BertProcessing"}', "no token has" },
      { '"dropout": null', '"dropout": 0.1', "BPE with 'dropout'" },
      { '"dropout": null', '"byte_fallback": true', "BPE with 'byte_fallback'" },
      { '"dropout": null', '"end_of_word_suffix": "</w>"', "BPE with 'end_of_word_suffix'" },
      { '"dropout": null', '"unk_token": "?"', "lacks its unknown token, '?'" },
      { '"special": true', '"single_word": true', "has 'single_word'" },
      { '"special": true', '"special": 1', "'special' must be true or false" },
      { '"content": "<|endoftext|>"', '"content": ""', "1 to 1024 bytes" },
      { '"b c"', '"c b"', "merge 1 needs 'cb'" },
      { '"a b"', '"a b c"', "merge 2 is not two tokens" },
      { '"b": 1', '"b": 0', "'b' has the id 0, and so has another" },
      { '"b": 1', '"b": 99999999999', "the id of 'b' must be from 0 to" },
    }) do
      local ok, problem = pcall(samples.bpe, folder, case[1], case[2])
      assert.is_false(ok, case[3])
      assert.matches("bpe/tokenizer.json: ", problem, 1, true)
      assert.matches(case[3], problem, 1, true)
    end
  end)

  suite.it_with_tokenizers("are refused for a pattern that PCRE2 would read otherwise", function()
    for _, pattern in ipairs({ [[\\w+]], "a{1,3}+", "[a&&b]", "[a[b]]", "(?m:.)", "(" }) do
      assert.error_matches(function()
        samples.split_bpe(folder, pattern)
      end, "a pattern is not supported")
    end
  end)

  suite.it_with_tokenizers("read alike with a BOM and CRLF", function()
    local path = folder:write("w/vocab.txt", "\u{FEFF}" .. samples.VOCAB_TXT:gsub("\n", "\r\n"))
    assert.are.equal(samples.bert(folder):digest(), Tokenizer.from_file(path):digest())
  end)

  suite.it_with_tokenizers("may be vocab.json with merges.txt", function()
    folder:write("vocab.json", '{"a": 0, "b": 1, "ab": 2, "<|endoftext|>": 3}')
    folder:write("merges.txt", "#version: 0.2\na b\n")
    folder:write("added_tokens.json", '\u{FEFF}{"<x>": 4}') -- as Notepad may save it
    assert.error_matches(function()
      Tokenizer.from_pretrained(folder.path)
    end, "the token '<x>' is supported only through a tokenizer.json")

    local config = '{"added_tokens_decoder": {"4": {"content": "<x>"}}, "pad_token": "<x>"}'
    folder:write("tokenizer_config.json", config)
    local bpe = Tokenizer.from_pretrained(folder.path)
    assert.are.same({ 2, 3, 4, 1 }, bpe:encode("ab<|endoftext|><x>b"))
    assert.are.same({ 3, 4 }, { bpe.eos_id, bpe.pad_id })

    folder:write("tokenizer_config.json", '{"tokenizer_class": "RobertaTokenizer"}')
    assert.error_matches(function()
      Tokenizer.from_pretrained(folder.path)
    end, "the class 'RobertaTokenizer' is supported only through a tokenizer.json")
  end)

  local function assert_saves(tokenizer)
    tokenizer:save(folder.path .. "/new/saved")
    local loaded = Tokenizer.from_pretrained(folder.path .. "/new/saved")
    assert.are.equal(tokenizer:digest(), loaded:digest())
    assert.are.same(tokenizer:encode("unable abc<eos>"), loaded:encode("unable abc<eos>"))
    assert.are.same({ tokenizer.eos_id, tokenizer.pad_id }, { loaded.eos_id, loaded.pad_id })
  end

  it("are saved for plain bytes", function()
    assert_saves(Tokenizer.bytes({ special_tokens = { "<eos>" } }))
  end)

  suite.it_with_tokenizers("are saved with the roles that the config gave or withheld", function()
    assert_saves(samples.bpe(folder))
    assert_saves(samples.bert(folder, '{"eos_token": {"content": "[SEP]"}, "pad_token": null}'))
  end)
end)

describe("tokenizer:digest", function()
  it("stays what stored caches and runs hold", function()
    assert.are.equal("d51cedf7c8f73310", Tokenizer.bytes():digest())
  end)

  suite.it_with_tokenizers("changes with what determines ids, and not with the layout", function()
    local digest = samples.bpe(folder):digest()
    local respelt = samples.bpe(folder, '"b c"', '["b", "c"]', '"a": 0, "b": 1', '"b": 1,\n"a": 0')
    assert.are.equal(digest, respelt:digest())
    for _, change in ipairs({
      { '"b c", "a b"', '"a b", "b c"' },
      { '"a": 0, "b": 1', '"a": 1, "b": 0' },
      { '"add_prefix_space": false', '"add_prefix_space": true' },
      { '"special": true', '"special": true, "lstrip": true' },
      { '"normalizer": null', '"normalizer": {"type": "NFC"}' },
    }) do
      assert.are_not.equal(digest, samples.bpe(folder, table.unpack(change)):digest())
    end
    assert.are_not.equal(
      samples.split_bpe(folder, "a"):digest(),
      samples.split_bpe(folder, "b"):digest()
    )
  end)
end)

describe("Tokenizer.train", function()
  local function learnt(tokenizer)
    local tokens = {}
    for id = 257, tokenizer.vocab_size - 1 do
      tokens[#tokens + 1] = tokenizer:id_to_token(id)
    end
    return tokens
  end

  -- The pairs: a b 4 times, Ġ a 3 times, b c twice, and c d once.
  suite.it_with_tokenizers(
    "merges the commonest pair until the size or the frequency stops it",
    function()
      local paths =
        { folder:write("a.txt", "ab ab abc<|endoftext|>"), folder:write("b.txt", " abcd") }
      local trained = Tokenizer.train(paths, { vocab_size = 1000 })
      assert.are.same({ "ab", "Ġab", "Ġabc" }, learnt(trained))
      assert.are.same({ 259, 0 }, trained:encode(" abc<|endoftext|>"))
      assert.are.equal(0, trained.eos_id)
      assert.are.same({ "ab" }, learnt(Tokenizer.train(paths, { vocab_size = 258 })))
      local rarer = Tokenizer.train(paths, { vocab_size = 1000, min_frequency = 1 })
      assert.are.same({ "ab", "Ġab", "Ġabc", "Ġabcd" }, learnt(rarer))
    end
  )

  suite.it_with_tokenizers(
    "counts words and special tokens whole across the chunks of a file",
    function()
      local path = folder:write("a.txt", ("abc'll<|endoftext|>"):rep(60000))
      local function train(min_frequency)
        return learnt(Tokenizer.train(path, { vocab_size = 1000, min_frequency = min_frequency }))
      end
      assert.are.same({ "'l", "ab", "'ll", "abc" }, train(1))
      assert.are.equal(4, #train(60000))
      assert.are.equal(0, #train(60001))
    end
  )

  suite.it_with_tokenizers("takes a megabyte without spaces in parts of 256 bytes", function()
    local path = folder:write("a.txt", ("a"):rep(1 << 20))
    local tokens = learnt(Tokenizer.train(path, { vocab_size = 1000 }))
    assert.are.same({ 8, ("a"):rep(256) }, { #tokens, tokens[#tokens] })
  end)

  suite.it_with_tokenizers("names a missing or empty file, and a size that is too small", function()
    local empty = folder:write("empty.txt", "")
    for _, case in ipairs({
      { folder.path .. "/absent.txt", 300, "absent.txt" },
      { empty, 300, "no text to learn from" },
      { empty, 256, "vocab_size must be from 257" },
      { {}, 300, "one path or a list of them" },
    }) do
      assert.error_matches(function()
        Tokenizer.train(case[1], { vocab_size = case[2] })
      end, case[3])
    end
  end)

  suite.it_if(not suite.with_tokenizers, "built with tokenizers")("names the option", function()
    assert.error_matches(function()
      Tokenizer.train(folder:write("a.txt", "a"), { vocab_size = 300 })
    end, "ETUDE_WITH_TOKENIZERS")
  end)
end)
