local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")
local saving = require("lua.text_files.saving")
local suite = require("support.suite")
local tables = require("etude.tables")

-- size has mean 2.5 and deviation 1, and price has mean 2000 and deviation 1000.
local CLEAN = [[
size,city,kind,price
1.5,Zürich,flat,1000
3.5,Oslo,house,3000
NA,Oslo,flat,1000
1.5,,house,3000
3.5,Zürich,flat,?
]]

describe("data.Table", function()
  local folder = command.temporary_folder()
  teardown(function()
    folder:remove()
  end)

  local function read(text, options)
    local rows
    local warnings = runs.warnings(function()
      rows = etude.data.Table(folder:write("a.csv", text), options or { target = "y" })
    end)
    return rows, table.concat(warnings, "\n")
  end

  local function refuses(text, message, options)
    assert.error_matches(function()
      etude.data.Table(folder:write("a.csv", text), options or { target = "y" })
    end, message, 1, true)
  end

  local function whole(rows)
    for batch in etude.data.Loader(rows, { batch_size = #rows }):batches() do -- luacheck: ignore 512
      return { input = batch.input:totable(), target = batch.target:totable() }
    end
  end

  local function repeated(count, row)
    local lines = {}
    for number = 1, count do
      lines[number] = row(number) .. "\n"
    end
    return table.concat(lines)
  end

  local KINDS = { target = "kind", ignore = { "price" } }
  local EXPECTED = {
    -- size, size is missing, Oslo, Zürich, city is missing
    input = {
      { -1, 0, 0, 1, 0 },
      { 1, 0, 1, 0, 0 },
      { 0, 1, 1, 0, 0 },
      { -1, 0, 0, 0, 1 },
      { 1, 0, 0, 1, 0 },
    },
    target = { 0, 1, 0, 1, 0 },
  }

  it("scales numbers, makes text one-hot, and marks what is missing", function()
    local rows = read(CLEAN, KINDS)
    assert.are.same(EXPECTED, whole(rows))
    assert.are.same({ 5, { "flat", "house" } }, { rows.features, rows.classes })
    assert.are.same({ EXPECTED.input[2], 1 }, { rows:get(2).input:totable(), rows:get(2).target })
    assert.are.equal(folder.path .. "/a.csv:6", rows:name(-1))
  end)

  local ways = tables.merge(saving.WAYS, {
    ["semicolons and decimal commas"] = function(text)
      return (text:gsub(",", ";"):gsub("%.", ","))
    end,
    ["quoted decimal commas"] = function(text)
      return (text:gsub("(%d)%.5", '"%1,5"'))
    end,
    ["title rows and blank rows"] = function(text)
      return "Homes,,,\nExported,today\n\n" .. text:gsub("\n", "\n,,,\n\n")
    end,
    ["padding"] = function(text)
      return (text:gsub(",", " \u{A0}, "))
    end,
  })
  for way, save in pairs(ways) do
    it("reads a file saved with " .. way .. " like a clean one", function()
      local rows = read(save(CLEAN), KINDS)
      assert.are.same(EXPECTED, whole(rows))
      assert.are.same({ "Oslo", "Zürich" }, rows.preprocessing.columns[2].values)
    end)
  end

  it("scales a regression's target, and leaves out rows without one", function()
    local rows, warnings = read(CLEAN, { target = -1, columns = { 1 }, task = "regression" })
    assert.are.same({ { -1 }, { 1 }, { -1 }, { 1 } }, whole(rows).target)
    assert.are.same({ 1 }, rows:get(2).target:totable())
    assert.matches("column 'price' has no value in 1 of 5 rows, first on line 6", warnings)
  end)

  suite.it_if(suite.with_tokenizers, "needs utf8proc")("joins an accent to its letter", function()
    assert.are.same({ "a", "é" }, read("x,y\n1,é\n5,e\u{301}\n7,a\n").classes)
  end)

  it("tells classes from amounts, or asks", function()
    assert.are.same({ "-1", "1" }, read("x,y\n1,1\n5,-1\n").classes)
    assert.are.same({ "0", "1", "2" }, read("x,y\n1,2.0\n5,0\n7,1\n8,2\n").classes)
    assert.are.equal("regression", read("x,y\n1,3\n5,4\n7,5\n").task)
    assert.are.equal("regression", read("x,y\n1,0.5\n5,1\n").task)
    refuses("x,y\n1,1\n5,2\n7,3\n", "1 to 3 may be classes or amounts; set the option task")
    local rows = read("x,y\n1,10\n5,9\n7,100\n", { target = "y", task = "classification" })
    assert.are.same({ "9", "10", "100" }, rows.classes)
  end)

  it("takes the decimal mark from the other numbers, or asks", function()
    local function mean(text, decimal)
      return read(text, { target = "y", decimal = decimal }).preprocessing.columns[1].mean
    end
    local doubtful = "x;y\n1,250;a\n1,750;b\n"
    refuses(doubtful, "the mark in '1,250' on line 2 may come before decimals or thousands")
    refuses("x;y\n1.250;a\n1.750;b\n", "set the option decimal")
    assert.are.same({ 1500, 1.5 }, { mean(doubtful, "."), mean(doubtful, ",") })
    assert.are.equal(1.5, mean("x,y\n1.250,a\n1.750,b\n"))
    assert.are.equal(1500, mean("x;z;y\n1.250;0,5;a\n1.750;2;b\n"))
    refuses("x;y\n1.5;a\n2,5;b\n", "mixes decimal marks, as in '1.5' on line 2 and '2,5' on line 3")
  end)

  it("names a typo among numbers, and takes the remedies that it offers", function()
    local text = "x,y\n10,a\n2O,b\n30,a\n"
    refuses(text, "column 'x' holds numbers, but has '2O' on line 3")
    refuses("x,y\n<0.1,a\n<0.1,b\n0.5,a\n", "but has '<0.1' on line 2 and 1 more")
    assert.are.equal(3, read(text, { target = "y", categorical = "x" }).features)
    assert.are.equal(2, read(text, { target = "y", missing = { "2O" } }).features)
  end)

  it("notices ids, two spellings and totals", function()
    local function with_ids(format)
      return "id,y\n"
        .. repeated(30, function(number)
          return format:format(number) .. "," .. number % 2
        end)
    end
    refuses(with_ids("p%d"), "column 'id' has another value in every row")
    refuses(with_ids("p%d"), "has over 9 different values", { target = "y", max_categories = 9 })
    assert.matches("column 'id' counts the rows", select(2, read(with_ids("%d"))))
    local _, of_units = read("x,y\n1.5 mm,a\n2 mm,b\n10 mm,a\n", { target = "y" })
    assert.matches("column 'x' has numbers with the unit 'mm'", of_units)
    local _, of_shares = read("x,y\n5% off,a\n10% off,b\n25% off,a\n", { target = "y" })
    assert.matches("has numbers with the unit '% off'", of_shares, 1, true)
    refuses("x,y\nMale,a\nmale,b\n", "'Male' on line 2 and 'male' on line 3 may be one value")
    refuses("x,y\na,1.5\nb,2\na,3\nTotal,6.5\n", "line 5 holds the totals")
  end)

  it("refuses options that cannot be met", function()
    refuses(CLEAN, "did you mean 'target'", { targte = "kind" })
    refuses(CLEAN, "data.Table needs target", {})
    refuses(CLEAN, "there is no column 'knd'", { target = "knd" })
    refuses(CLEAN, "there is no column 9", { target = 9 })
    refuses(CLEAN, "cannot be among the columns", { target = "kind", columns = { "kind" } })
    refuses(CLEAN, "needs numbers for regression", { target = "kind", task = "regression" })
    refuses("x,y\n", "there are no rows below the header")
  end)

  it("encodes a second file like the first", function()
    local like = { like = read(CLEAN, KINDS).preprocessing }
    local rows, warnings = read("kind;City;size\nhouse;OSLO;4,5\nhouse;Rome;\n", like)
    assert.are.same(
      { input = { { 2, 0, 1, 0, 0 }, { 0, 1, 0, 0, 0 } }, target = { 1, 1 } },
      whole(rows)
    )
    assert.matches("training did not see %(1, such as 'Rome' on line 3%)", warnings)
    refuses("size,city,kind\n1,Oslo,hut\n", "'hut' on line 2, a class that the table for", like)
  end)

  describe("split", function()
    local function lines_of(rows)
      local lines = {}
      for index = 1, #rows do
        lines[index] = tonumber(rows:name(index):match("%d+$"))
      end
      return lines
    end

    -- Line n + 1 has the value n squared, and one line in five is of class a.
    local SQUARES = "x,y\n"
      .. repeated(100, function(number)
        return number * number .. (number % 5 == 0 and ",a" or ",b")
      end)

    it("gives each class its share, by the seed", function()
      local rows = read(SQUARES)
      local train, held_out = rows:split(0.8, { seed = 3 })
      local counts = { [0] = 0, 0 }
      for _, label in ipairs(whole(held_out).target) do
        counts[label] = counts[label] + 1
      end
      assert.are.same({ 80, { [0] = 4, 16 } }, { #train, counts })
      assert.are.same(lines_of(train), lines_of((rows:split(0.8, { seed = 3 }))))
      assert.are_not.same(lines_of(train), lines_of((rows:split(0.8, { seed = 4 }))))
    end)

    it("fits the scaling of both parts on the first", function()
      local train, held_out = read(SQUARES):split(0.5)
      local mean = 0
      for _, line in ipairs(lines_of(train)) do
        mean = mean + (line - 1) ^ 2 / #train
      end
      local column = held_out.preprocessing.columns[1]
      assert.near(mean, column.mean, 1e-9)
      local first = (lines_of(held_out)[1] - 1) ^ 2
      assert.near((first - mean) / column.scale, held_out:get(1).input:item(), 1e-6)
      assert.are.equal(column.mean, held_out:split(0.5).preprocessing.columns[1].mean)
    end)

    it("keeps rows with equal inputs on one side, unless told not to", function()
      local rows = read("x,y\n" .. repeated(200, function(number)
        return number % 20 .. "," .. number / 8
      end))
      local function values_held_out(options)
        local values = {}
        for _, line in ipairs(lines_of(select(2, rows:split(0.75, options)))) do
          values[(line - 1) % 20] = true
        end
        return #tables.sorted_keys(values)
      end
      assert.are.equal(5, values_held_out())
      assert.is_true(values_held_out({ group_duplicates = false }) > 10)
    end)

    it("refuses to hold out nothing", function()
      assert.error_matches(function()
        read("x,y\n1,a\n2,b\n"):split(0.5)
      end, "too few different rows")
    end)
  end)
end)
