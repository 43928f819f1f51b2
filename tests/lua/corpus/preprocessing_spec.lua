local command = require("support.command")
local etude = require("etude")
local open_reader = require("etude.serving.reader")
local samples = require("support.small_tokenizers")
local suite = require("support.suite")
local support = require("lua.corpus.support")
local tables = require("etude.tables")
local tiny = require("lua.pretrained.support.tiny")

describe("the preprocessing of text", function()
  local folder = command.folder_for_each_test()

  local function trained_on(name, text, options)
    local usual = { tokenizer = support.BYTES, cache = folder.path, max_length = 6 }
    return etude.data.LabelledText(folder:write(name, text), tables.merge(usual, options or {}))
  end

  local function read(rows, ...)
    local texts = {}
    for batch, names in open_reader(rows.preprocessing, rows.tokenizer):batches({ ... }, 2) do
      for row, name in ipairs(names) do
        table.insert(texts, name:match("[^/]*$") .. "=" .. support.spell(batch.input[row]))
      end
    end
    return texts
  end

  it("finds the text by its column's name, or takes lines and strings", function()
    local rows = trained_on("train.csv", "id,review,label\n1,a,0\n", { text = "review" })
    assert.are.same(
      { "a.csv:3=x;y...", "a.jsonl:1=z.....", "a.txt:1=a, b..", "a.txt:3=too lo", "text 4=w....." },
      read(
        rows,
        folder:write("a.csv", 'New reviews\nReview;day\n"x;y";1\n'),
        folder:write("a.jsonl", '{"review": "z"}'),
        folder:write("a.txt", "a, b\r\n\r\ntoo long\r\n"),
        { text = "w" }
      )
    )
    assert.error_matches(function()
      read(rows, folder:write("b.csv", "id,text\n1,a\n"))
    end, "there is no column 'review'")
  end)

  it("goes by position without a header, with or without the label", function()
    local rows = trained_on("train.txt", "1\tid\ta\n0\tid\tb\n", { target = 1, text = 3 })
    for name, text in pairs({
      ["a.txt"] = "1\tid\ta,b",
      ["b.tsv"] = "id\ta,b",
      ["c.tsv"] = "a,b",
      ["d.txt"] = "a,b",
    }) do
      assert.are.same({ name .. ":1=a,b..." }, read(rows, folder:write(name, text)))
    end
    assert.error_matches(function()
      read(rows, folder:write("e.tsv", "1\t2\t3\t4"))
    end, "has 4 columns, but the model learnt from 3")
  end)

  suite.it_with_tokenizers("gives a saved BERT the scores that it has on its data set", function()
    local text =
      "a,b,label\nun cafe,cafe,x\nunable,un un un un un un un un un un un,y\ncafe,una,z\n"
    local options = { tokenizer = samples.bert(folder), text = "a", pair = "b", max_length = 12 }
    local rows = trained_on("dev.csv", text, options)
    local model =
      tiny.model("bert", { task = "classify", num_classes = 3, initializer_range = 0.5 })
    local chances = {}
    for batch in etude.data.Loader(rows, { batch_size = 1 }):batches() do
      table.insert(chances, model:predict(batch):softmax(2)[1]:totable())
    end
    etude.save_model(folder.path .. "/model", model, { dataset = rows })

    local status, answers, stderr = command.run(
      { "predict", "--probabilities", "model", "dev.csv" },
      { cwd = folder.path }
    )
    assert.are.equal(0, status, stderr)
    assert.matches("^name,class,probability,x,y,z\n", answers)
    for row, expected in ipairs(chances) do
      local given = answers:match(("dev.csv:%d,%%a,[^,]+,([^,]+)"):format(row + 1))
      assert.near(expected[1], tonumber(given), 1e-5)
    end

    local loaded = etude.load_model(folder.path .. "/model")
    local scores = loaded:predict({ text = "cafe", pair = "una" })
    assert.near(chances[3][2], scores:softmax(2)[1][2]:item(), 1e-5)
    assert.error_matches(function()
      loaded:predict("cafe")
    end, "learnt from pairs")
  end)
end)
