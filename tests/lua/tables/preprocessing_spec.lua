local command = require("support.command")
local etude = require("etude")
local json = require("dkjson")
local native = require("etude.native")
local new_reader = require("etude.preprocessing.table")

describe("a table's preprocessing", function()
  local folder = command.temporary_folder()
  teardown(function()
    folder:remove()
  end)

  -- size has mean 2.5 and deviation 1, and price has mean 20.5 and deviation 10.
  local ROWS = "1.5,10.5,Oslo\n3.5,30.5,Rome\n"

  local function stored(text, target)
    local rows = etude.data.Table(folder:write("train.csv", text), { target = target })
    return (native.decode_json(json.encode(rows.preprocessing)))
  end

  local function with_header()
    return stored("size,price,city\n" .. ROWS, "price")
  end

  local function encoded(preprocessing, sources)
    local inputs, all_names = {}, {}
    for batch, names in new_reader(preprocessing):batches(sources, 2) do
      for index, row in ipairs(batch.input:totable()) do
        inputs[#inputs + 1], all_names[#all_names + 1] = row, names[index]
      end
    end
    return inputs, all_names
  end

  it("must be the same in training, in evaluation and in the model", function()
    local function rows(name, text, options)
      return etude.data.Table(folder:write(name, "size,price,city\n" .. text), options)
    end
    local function start(model, train, held_out)
      local trainer <close> = etude.Trainer({
        model = model,
        train_dataloader = train and etude.data.Loader(train, { batch_size = 2 }),
        eval_dataloader = held_out and etude.data.Loader(held_out, { batch_size = 2 }),
      })
      return trainer
    end
    local later = "0.1,10.5,Oslo\n0.8,30.5,Rome\n0.3,20.5,Rome\n"
    local train = rows("a.csv", ROWS .. "0.7,11.1,Oslo\n", { target = "price" })
    local apart = rows("b.csv", later, { target = "price" })
    local model = etude.models.mlp({ inputs = train.features, outputs = 1, hidden = { 2 } })
    assert.error_matches(function()
      start(model, train, apart)
    end, "evaluation encodes 'size' otherwise.* like = ")
    start(model, train, rows("b.csv", later, { like = train }))

    etude.save_model(folder.path .. "/model", model, { dataset = train })
    local loaded = etude.load_model(folder.path .. "/model")
    assert.error_matches(function()
      start(loaded, nil, apart)
    end, "evaluation encodes 'size' otherwise")
    assert.error_matches(function()
      start(loaded, apart)
    end, "training encodes 'size' otherwise than the model")
    start(loaded, train, rows("b.csv", later, { like = loaded }))
  end)

  it("encodes files with their columns in any order, and rows given in Lua", function()
    local path = folder:write("new.csv", "id;city;size\n1;Rome;0,5\n\n2;Oslo;\n3;;2,5\n")
    local inputs, names =
      encoded(with_header(), { path, { row = { size = 1.125, city = "Oslo" } } })
    assert.are.same({ { -2, 0, 1 }, { 0, 1, 0 }, { 0, 0, 0 }, { -1.375, 1, 0 } }, inputs)
    assert.are.same({ path .. ":2", path .. ":4", path .. ":5", "row:2" }, names)
  end)

  it("goes by position where there was no header, with or without the target", function()
    local sources = { folder:write("a.csv", "3.5,0,Oslo\n"), folder:write("b.csv", "3.5,Oslo\n") }
    assert.are.same({ { 1, 1, 0 }, { 1, 1, 0 } }, (encoded(stored(ROWS, 2), sources)))
  end)

  it("restores the target's units, and makes an example", function()
    local reader = new_reader(with_header())
    assert.are.same(
      { { 10.5 }, { 25.5 } },
      reader:restore(etude.tensor({ { -1 }, { 0.5 } })):totable()
    )
    assert.are.same({ 1, 3 }, reader:example().input:shape())
  end)

  it("names what a source lacks", function()
    for message, source in pairs({
      ["there is no column 'city'"] = folder:write("a.csv", "size\n1\n"),
      ["must hold numbers, but has 'big' on line 2"] = folder:write("b.csv", "size,city\nbig,Oslo"),
      ["row 1 has nil for 'city'"] = { row = { size = 1, citty = "Oslo" } },
      ["takes CSV or TSV files"] = { text = "1,Oslo" },
    }) do
      assert.error_matches(function()
        encoded(with_header(), { source })
      end, message, 1, true)
    end
  end)

  it("is refused if it is damaged, or newer", function()
    local damaged, newer = with_header(), with_header()
    damaged.columns[1].scale, newer.version = 0, 2
    assert.error_matches(function()
      new_reader(damaged)
    end, "column 1 of a table's preprocessing: scale must be a number, above 0")
    assert.error_matches(function()
      new_reader(newer)
    end, "needs a newer Etude")
  end)
end)
