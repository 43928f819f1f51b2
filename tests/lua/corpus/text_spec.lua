local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")
local samples = require("support.small_tokenizers")
local saving = require("lua.text_files.saving")
local suite = require("support.suite")
local support = require("lua.corpus.support")
local tables = require("etude.tables")

local rows = support.rows

describe("data.Text", function()
  local folder = command.folder_for_each_test()

  local function open_paths(paths, options)
    local usual = { tokenizer = support.BYTES, length = 4, cache = folder.path .. "/cache" }
    return etude.data.Text(paths, tables.merge(usual, options or {}))
  end

  local function open(name, text, options)
    return open_paths(folder:write(name, text), options)
  end

  local refuses = support.refusal_of(open)

  it("packs documents, so that each token but the first is a target once", function()
    local text = open("a.txt", "abc\n\nde\nfg\n", { documents = "line" })
    assert.are.same({ "abc$", "de$f", "g..." }, rows(text))
    assert.are.same({ "bc$d", "e$fg", "$___" }, rows(text, "target"))
    assert.is_nil(text:get(1).attention_mask)
  end)

  it("takes a file or a paragraph as a document, with an end marker or none", function()
    local text = "ab\nc\n \n\nd\n"
    assert.are.same({ text .. "$_" }, rows(open("a.txt", ">" .. text, { length = 12 }), "target"))
    local options = { documents = "paragraph", length = 6 }
    assert.are.same({ "b\nc$d$" }, rows(open("a.txt", text, options), "target"))
    options.end_marker = false
    assert.are.same({ "b\ncd__" }, rows(open("a.txt", text, options), "target"))
  end)

  it("reads an end marker in the text as one, unless told otherwise", function()
    assert.are.same({ "a$b." }, rows(open("a.txt", "a<|endoftext|>b")))
    assert.are.equal(
      "a<|e",
      rows(open("a.txt", "a<|endoftext|>b", { split_special_tokens = true }))[1]
    )
  end)

  it("reads a folder's text and JSON Lines in order of name", function()
    folder:write("all/b/c.TXT", "c")
    folder:write("all/a.jsonl", '{"text": "a", "id": 1}\n\n{"text": null}\n{"text": "\\u0062"}')
    folder:write("all/.hidden.txt", "x")
    folder:write("all/photo.png", "x")
    local text = open_paths({ folder.path .. "/all/", folder:write("d", "d") }, { length = 7 })
    assert.are.same({ "a$b$c$d" }, rows(text))
  end)

  local CHAT = '{"q": "ab", "a": "cd"}\n{"q": "", "a": "ef"}\n{"q": "ghijk", "a": "l"}\n'

  it("masks prompts, and warns of what the length cuts off", function()
    local warnings, text = runs.warnings(function()
      return open("a.jsonl", CHAT, { prompt = "q", response = "a" })
    end)
    assert.are.same({ "abcd", "ef..", "ghij" }, rows(text))
    assert.are.same({ "_cd$", "f$__", "____" }, rows(text, "target"))
    assert.are.same({ 1, 1, 0, 0 }, text:get(2).attention_mask:totable())
    assert.are.same(
      { "1 of 3 documents lose their end to the length, 4, and 1 their whole response" },
      warnings
    )
  end)

  it("masks prompts in packed rows too", function()
    local text = open("a.jsonl", CHAT, { prompt = "q", response = "a", pack = true })
    assert.are.same({ "_cd$", "ef$_", "____", "l$__" }, rows(text, "target"))
  end)

  it("pads a batch to its longest row, rounded up to few lengths", function()
    local lines = {}
    for index, length in ipairs({ 1, 8, 9, 3, 64, 2, 65, 2, 129, 1, 199, 1 }) do
      lines[index] = ("x"):rep(length)
    end
    local options = { documents = "line", pack = false, length = 200 }
    local lengths = {}
    for _, batch in
      ipairs(support.epoch(open("a.txt", table.concat(lines, "\n"), options), { batch_size = 2 }))
    do
      assert.are.equal(#batch.input[1], #batch.target[2])
      table.insert(lengths, #batch.attention_mask[1])
    end
    assert.are.same({ 8, 16, 64, 80, 160, 200 }, lengths)
  end)

  it("holds out the end of packed text, from a document's edge if one is near", function()
    local train, held_out = open("a.txt", "abcdefghi"):split(0.7)
    assert.are.same(
      { { "bcde", "fg__" }, { "i$__" } },
      { rows(train, "target"), rows(held_out, "target") }
    )

    train, held_out =
      open("b.txt", "abcdefgh\nijklmnopqr", { documents = "line", length = 10 }):split(0.5)
    assert.are.same(
      { { "bcdefgh$__" }, { "jklmnopqr$" } },
      { rows(train, "target"), rows(held_out, "target") }
    )
    assert.error_matches(function()
      train:split(0.99)
    end, "9 tokens are too few")
  end)

  it("holds out padded documents at random, each on one side", function()
    local letters = "abcdefghijklmnopqrst"
    local text =
      open("a.txt", letters:gsub(".", "%0\n"), { documents = "line", pack = false, length = 1 })
    local rest, test = text:split(0.75)
    local train, dev = rest:split(0.8, { seed = 5 })
    assert.are.same({ 12, 3, 5 }, { #train, #dev, #test })
    local all = require("pl.List")(rows(train)):extend(rows(dev)):extend(rows(test))
    assert.are.equal(letters, table.concat(all:sorted()))
    assert.are_not.equal(letters, table.concat(all))
    assert.are_not.same(rows(test), rows(select(2, text:split(0.75, { seed = 1 }))))
  end)

  it("reads files as people save them", function()
    for name, clean in pairs({
      ["a.txt"] = "né €\nb\n",
      ["a.jsonl"] = '{"text": "né €"}\n{"text": "b"}\n',
    }) do
      local expected = open(name, clean)
      for way, save in pairs(saving.WAYS) do
        local saved = open(name, save(clean))
        assert.are.same(rows(expected), rows(saved), way)
        assert.are.equal(expected.fingerprint, saved.fingerprint, way)
      end
    end
  end)

  it("names what is wrong with a file or an option", function()
    refuses("a.jsonl: line 3 is no JSON object (", "a.jsonl", '{"text": "a"}\n\n{"text": "b')
    refuses("a.json: line 1 is no JSON object;", "a.json", '[{"text": "a"}]')
    refuses("line 1 has no field 'text'; it has 'body', 'id'", "a.jsonl", '{"body": "a", "id": 1}')
    refuses("line 1 has a list or an object in 'text'", "a.jsonl", '{"text": ["a"]}')
    refuses("no text to learn from", "a.txt", "\n\n", { documents = "line" })
    refuses("prompt together with response", "a.jsonl", CHAT, { prompt = "q" })
    refuses("prompts need JSON Lines", "a.txt", CHAT, { prompt = "q", response = "a" })
    refuses("set format = 'jsonl'", "a.txt", CHAT, { text = "q" })
    refuses(
      "every prompt fills the length",
      "a.jsonl",
      '{"q": "abcde", "a": "f"}',
      { prompt = "q", response = "a" }
    )
    refuses("with a [MASK] token", "a.txt", "abc", { task = "masked" })
    refuses(
      "with an end token",
      "a.txt",
      "abc",
      { tokenizer = etude.Tokenizer.bytes(), end_marker = true }
    )
    refuses(
      "the option cache names another folder",
      "a.txt",
      "abc",
      { cache = folder:write("file", "") }
    )
  end)

  suite.it_with_tokenizers("gives a long file the ids that its whole text has", function()
    local tokenizer, whole = samples.bpe(folder), ("abc  aab a   "):rep(70000)
    local ids = tokenizer:encode(whole)
    local text = open("a.txt", whole, { tokenizer = tokenizer, length = #ids })
    assert.are.equal(1, #text)
    assert.is_true(text:get(1).input:eq(etude.tensor(ids, "int64")):all():item())
  end)

  suite.it_with_tokenizers("keeps ids beyond 16 bits", function()
    local tokenizer = samples.bpe(folder, '"ĠĠ": 8', '"ĠĠ": 8, "<|endoftext|>": 9, "x": 70000')
    local text = open("a.txt", "axb", { tokenizer = tokenizer, length = 3 })
    assert.are.same({ 70000, 1, 9 }, text:get(1).target:totable())
  end)

  suite.it_with_tokenizers(
    "learns a tokenizer from the documents, and not from JSON or the held out",
    function()
      local path = folder:write("a.jsonl", ('{"text": "zq zq"}\n'):rep(9) .. '{"text": "vw vw"}')
      local tokenizer = etude.data.train_tokenizer(path, { vocab_size = 300, fraction = 0.9 })
      assert.are.same(
        { 1, 2, 4 },
        { #tokenizer:encode("zq"), #tokenizer:encode("vw"), #tokenizer:encode("text") }
      )
    end
  )

  describe("for a masked model", function()
    local CLS, SEP, MASK, UN, CAFE = 2, 3, 4, 5, 8

    suite.it_with_tokenizers("brackets each row, and parts packed documents", function()
      local options = { tokenizer = samples.bert(folder), task = "masked", documents = "line" }
      options.length, options.mask_probability = 6, 1e-9
      local batch = support.epoch(open("a.txt", "un cafe\nun un", options), { batch_size = 2 })[1]
      assert.are.same({ { CLS, UN, CAFE, SEP, UN, SEP }, { CLS, UN, SEP, SEP, 0, 0 } }, batch.input)
      assert.are.same({ 1, 1, 1, 1, 0, 0 }, batch.attention_mask[2])

      options.pack, options.mask_probability = false, 1
      local padded = open("a.txt", "un cafe", options):get(1)
      assert.are.same({ -100, UN, CAFE, -100, -100, -100 }, padded.target:totable())
      assert.are.same({ CLS, SEP }, { padded.input[1]:item(), padded.input[4]:item() })
    end)

    suite.it_with_tokenizers(
      "masks in BERT's shares, afresh in each epoch, however work is split",
      function()
        local options = { tokenizer = samples.bert(folder), task = "masked", length = 202 }
        local text = open("a.txt", ("un "):rep(40000 - 1), options)
        for batch in etude.data.Loader(text, { batch_size = 200 }):batches() do
          local chosen = batch.target:eq(UN)
          local function share(id)
            return batch.input:eq(id):logical_and(chosen):sum():item() / chosen:sum():item()
          end
          assert.near(0.15, chosen:sum():item() / 40000, 0.006)
          assert.near(0.8 + 0.1 / 12, share(MASK), 0.02)
          assert.near(0.1 + 0.1 / 12, share(UN), 0.015)
          assert.near(0.1 / 12, share(CAFE), 0.005)
          assert.are.equal(40000 - 1, batch.input:eq(UN):logical_or(chosen):sum():item())
        end

        local function third_row(epoch, batch_size, workers)
          local loading = { batch_size = batch_size, num_workers = workers }
          return support.epoch(text, loading, { epoch = epoch })[1].input[3]
        end
        assert.are.same(third_row(1, 100, 0), third_row(1, 7, 4))
        assert.are_not.same(third_row(1, 100, 0), third_row(2, 100, 0))
      end
    )
  end)
end)
