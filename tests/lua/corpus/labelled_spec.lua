local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")
local samples = require("support.small_tokenizers")
local saving = require("lua.text_files.saving")
local suite = require("support.suite")
local support = require("lua.corpus.support")
local tables = require("etude.tables")

local CLEAN = "text\tlabel\nné, oui\tgood\nb\tbad\nc\tgood\nd\tgood\ne\tbad\nf\tgood\n"
local EXPECTED = { "né, oui=good", "b=bad", "c=good", "d=good", "e=bad", "f=good" }

local function listed(dataset)
  local rows = {}
  for index, text in ipairs(support.rows(dataset)) do
    local target = dataset:get(index).target
    local label = dataset.classes and dataset.classes[target + 1] or target:item()
    rows[index] = text:gsub("%.*$", "") .. "=" .. label
  end
  return rows
end

describe("data.LabelledText", function()
  local folder = command.folder_for_each_test()

  local function open(name, text, options)
    local usual = { tokenizer = support.BYTES, cache = folder.path .. "/cache" }
    return etude.data.LabelledText(folder:write(name, text), tables.merge(usual, options or {}))
  end

  local refuses = support.refusal_of(open)

  it("reads files as people save them", function()
    local saved = {
      clean = CLEAN,
      ["no header"] = CLEAN:match("\n(.*)"),
      ["the label first"] = CLEAN:match("\n(.*)"):gsub("(.-)\t(.-)\n", "%2\t%1\n"),
      semicolons = CLEAN:gsub("\t", ";"),
      commas = CLEAN:gsub("(.-)\t(.-)\n", '"%1",%2\n'),
      ["a title and blank rows"] = "Reviews of May\n\n" .. CLEAN:gsub("\n", "\n\t\n"),
      ["more columns"] = CLEAN:gsub("(.-)\n", "%1\tx\n"),
    }
    for way, save in pairs(saving.WAYS) do
      saved[way] = save(CLEAN)
    end
    for way, text in pairs(saved) do
      assert.are.same(EXPECTED, listed(open("a.csv", text)), way)
    end
    local json = CLEAN:match("\n(.*)"):gsub("(.-)\t(.-)\n", '{"review": "%1", "mood": "%2"}\n')
    assert.are.same(EXPECTED, listed(open("a.jsonl", json)))
  end)

  it("orders numbered classes by value, however they are written", function()
    local json =
      '{"text": "a", "label": 10}\n{"text": "b", "label": 2.0}\n{"text": "c", "label": "2"}'
    local rows = open("a.jsonl", json)
    assert.are.same({ "2", "10" }, rows.classes)
    assert.are.same({ "a=10", "b=2", "c=2" }, listed(rows))
  end)

  it("names numbered labels, and leaves out rows without one", function()
    local warnings, rows = runs.warnings(function()
      return open("a.csv", "text,label\na,1\nb,\nc,0\nd,NA\n", { classes = { "no", "yes" } })
    end)
    assert.are.same({ "a=yes", "c=no" }, listed(rows))
    assert.matches("2 of its rows have no label", warnings[1])
  end)

  it("warns of a lone label and of empty texts, also when the tokens are cached", function()
    for _ = 1, 2 do
      local warnings = runs.warnings(function()
        open("a.csv", "text,label\n" .. ("a,0\nb,1\n"):rep(15) .. ",15\n")
      end)
      assert.matches("1 of its rows have a label but no text", warnings[1])
      assert.matches("only line 32 has the label '15'", warnings[2])
    end
  end)

  it("matches classes by name across files, by itself in a Trainer", function()
    local train, text = open("a.csv", "text,label\nx,a\ny,b\nz,c\n"), "text,label\nz,c\ny,b\n"
    assert.are.same(
      { 2, 1 },
      support.epoch(open("b.csv", text, { like = train }), { batch_size = 2 })[1].target
    )

    local dev = open("b.csv", text)
    assert.are.equal(1, dev:get(1).target)
    etude.Trainer({
      model = etude.Classifier(etude.nn.Linear(1, 3)),
      train_dataloader = etude.data.Loader(train, { batch_size = 1 }),
      eval_dataloader = etude.data.Loader(dev, { batch_size = 1 }),
      max_duration = "1ba",
    })
    assert.are.equal(2, dev:get(1).target)
    refuses(
      "the label 'd' is none of the classes 'a', 'b', 'c'",
      "c.csv",
      "text,label\nw,d\n",
      { like = train }
    )
    refuses("the label '1' is none", "c.csv", "text,label\nw,1\n", { classes = { "2", "3" } })
  end)

  it("reads scores, with a point or a comma", function()
    local options = { task = "regression" }
    local rows = open("a.csv", "text;label\na;2,5\nb;-1\nc;0.25\n", options)
    assert.are.same({ "a=2.5", "b=-1.0", "c=0.25" }, listed(rows))
    assert.are.same({ { 2.5 }, { -1 } }, support.epoch(rows, { batch_size = 2 })[1].target)
    refuses("line 2: the label '1,250' is ambiguous", "a.csv", "text;label\na;1,250\n", options)
    refuses("line 2: the label 'high' is no number", "a.csv", "text;label\na;high\n", options)
  end)

  it("names what is ambiguous or wrong", function()
    refuses(
      "line 3: the label '3.8' is a fraction; set the option task",
      "a.csv",
      "text,label\na,1\nb,3.8\n"
    )
    refuses(
      "line 3: the label 'Good' is another spelling of 'good'",
      "a.csv",
      "text,label\na,good\nb,Good\n"
    )
    refuses(
      "which column is the text; set the option text to one of 'a', 'b', 'label'",
      "a.csv",
      "a,b,label\nx,y,1\n"
    )
    refuses("which column is the target", "a.csv", "a,b\nx,1\ny,2\n")
    refuses("one more than max_classes, 1", "a.tsv", CLEAN, { max_classes = 1 })
    refuses("text and target are the same column", "a.tsv", CLEAN, { text = 2, target = "label" })
    refuses("be a text with the label '#N/A!'", "a.tsv", "it is a joy\t#N/A!\nb\t0\nc\t0\n")
    refuses("has no row with both a text and a label", "a.csv", "text,label\na,?\n")
    refuses("line 2 has no field 'label'", "a.jsonl", '{"text": "a", "label": 1}\n{"text": "b"}')
  end)

  it("groups rows of like length, each once, from any batch on", function()
    local lines = {}
    for index = 1, 700 do
      lines[index] = ("%s\t%d\n"):format(("x"):rep(index * 37 % 64 + 1), index)
    end
    local options = { task = "regression", text = 1, target = 2, group_by_length = true }
    local rows, loading =
      open("a.tsv", table.concat(lines), options), { batch_size = 16, shuffle = true }
    local batches, seen, places, falls = support.epoch(rows, loading, { epoch = 3 }), {}, 0, 0
    for number, batch in ipairs(batches) do
      for row, target in ipairs(batch.target) do
        assert.is_nil(seen[target[1]])
        seen[target[1]] = true
        local length = require("pl.List")(batch.attention_mask[row]):count(1)
        assert.are.equal(target[1] * 37 % 64 + 1, length)
        places = places + #batch.input[row]
      end
      falls = falls + (#batch.input[1] < #(batches[number - 1] or batch).input[1] and 1 or 0)
    end
    assert.are.equal(700, #seen)
    assert.is_true(
      places / 700 < 40,
      "the mean length is 32.5, and at random nearly all would take 64"
    )
    assert.is_true(falls > 10)
    assert.are.same(
      { table.unpack(batches, 31) },
      support.epoch(rows, loading, { epoch = 3, first_batch = 30 })
    )
  end)

  suite.it_with_tokenizers("encodes a pair as BERT does, and cuts the longer text", function()
    local options = { tokenizer = samples.bert(folder), text = "a", pair = "b", max_length = 7 }
    local rows = open("a.csv", "b,a,label\ncafe,un un un un un,1\ncafe,un,0\n", options)
    assert.are.same({
      input = { { 2, 5, 5, 5, 3, 8, 3 }, { 2, 5, 3, 8, 3, 0, 0 } },
      attention_mask = { { 1, 1, 1, 1, 1, 1, 1 }, { 1, 1, 1, 1, 1, 0, 0 } },
      token_type_ids = { { 0, 0, 0, 0, 0, 1, 1 }, { 0, 0, 0, 1, 1, 0, 0 } },
      target = { 1, 0 },
    }, support.epoch(rows, { batch_size = 2 })[1])
  end)
end)
