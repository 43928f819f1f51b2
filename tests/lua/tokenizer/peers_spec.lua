local command = require("support.command")
local etude = require("etude")
local native = require("etude.native")
local suite = require("support.suite")

local Tokenizer = etude.Tokenizer
local GPT2, BERT = "openai-community/gpt2", "google-bert/bert-base-uncased"
local LAST_CODE_POINT = suite.long and 0x10FFFF or 0x1FFFF
local it_with_peers = suite.with_tokenizers and suite.it_with_peers
  or suite.it_if(false, "built without tokenizers")

describe("Tokenizer, beside the tokenizers package,", function()
  local folder, trained, peer_failure

  local function run_peer()
    local texts = suite.data .. "/text"
    trained = Tokenizer.train(texts .. "/tinyshakespeare.txt", { vocab_size = 4000 })
    local saved = {
      trained = trained,
      bytes = Tokenizer.bytes({ special_tokens = { "<|endoftext|>", "[MASK]" } }),
      bert = Tokenizer.from_pretrained(BERT),
      gpt2 = Tokenizer.from_pretrained(GPT2),
    }
    for name, tokenizer in pairs(saved) do
      tokenizer:save(folder.path .. "/saved/" .. name)
    end
    -- In a model's folder, Transformers also heeds the model's type.
    folder:write("saved/trained/config.json", '{"model_type": "gpt2"}')
    folder:write("saved/bytes/config.json", '{"model_type": "gpt2"}')
    folder:write("saved/bert/config.json", '{"model_type": "bert"}')

    local status, _, errors = command.execute({
      suite.torch_python,
      "-B",
      suite.root .. "/tests/lua/tokenizer/peer.py",
      folder.path,
      etude.hub.file(GPT2, "tokenizer.json"),
      etude.hub.file(BERT, "tokenizer.json"),
      texts,
      LAST_CODE_POINT,
    }, { env = { HF_HUB_OFFLINE = "1", TOKENIZERS_PARALLELISM = "false" }, timeout = 600 })
    peer_failure = status ~= 0 and errors or nil
  end

  teardown(function()
    if folder then
      folder:remove()
    end
  end)

  local function expected(name)
    if not folder then
      folder = command.temporary_folder()
      run_peer()
    end
    assert.is_nil(peer_failure)
    return native.decode_json(folder:read(name))
  end

  -- Cheaper than luassert, and it keeps a megabyte of text out of the message.
  local function check(wanted, got, what, entry, case)
    if type(wanted) == "table" then
      wanted, got = table.concat(wanted, " "), table.concat(got, " ")
    end
    if wanted ~= nil and wanted ~= got then
      local message = "%s: %s of %q\nwanted %q\n   got %q"
      error(
        message:format(entry.path, what, case.text:sub(1, 200), wanted:sub(1, 400), got:sub(1, 400))
      )
    end
  end

  local function agrees(group, count)
    local entries = expected(group .. ".expected")
    assert.are.equal(count, #entries)
    for _, entry in ipairs(entries) do
      local tokenizer = Tokenizer.from_file(entry.path)
      assert.is_true(#entry.cases > 0)
      for _, case in ipairs(entry.cases) do
        local ids, types = tokenizer:encode(case.text, case.options)
        check(case.ids, ids, "ids", entry, case)
        check(case.types, types, "type ids", entry, case)
        if case.decoded then
          check(case.decoded, tokenizer:decode(ids), "decoding", entry, case)
          local skipped = tokenizer:decode(ids, { skip_special_tokens = true })
          check(case.skipped, skipped, "decoding without special tokens", entry, case)
        end
      end
      for role, id in pairs(entry.roles or {}) do
        assert.are.equal(id, tokenizer[role] or -1, entry.path .. " " .. role)
      end
    end
  end

  it_with_peers("gives GPT-2's and BERT's ids on WikiText-2", function()
    agrees("wikitext", 2)
  end)

  it_with_peers("row 29: gives them on emoji, accents, runs of spaces, the end marker", function()
    agrees("awkward", 2)
  end)

  it_with_peers("gives them on random strings, in pairs and truncated", function()
    agrees("random", 2)
  end)

  it_with_peers("gives them from vocab.txt, and from vocab.json with merges.txt", function()
    agrees("older", 2)
  end)

  it_with_peers("agrees on other patterns, normalizers, added tokens and templates", function()
    agrees("variants", 12)
  end)

  it_with_peers("agrees on each code point", function()
    agrees("codes", 2)
  end)

  it_with_peers("saves what the package and Transformers read alike", function()
    agrees("saved", 4)
  end)

  it_with_peers("learns the same tokens and merges from Tiny Shakespeare", function()
    local wanted = expected("shakespeare.json").model
    for token, id in pairs(wanted.vocab) do
      assert.are.equal(token, trained:id_to_token(id))
    end
    assert.are.equal(
      Tokenizer.from_file(folder.path .. "/shakespeare.json"):digest(),
      trained:digest()
    )
  end)
end)
