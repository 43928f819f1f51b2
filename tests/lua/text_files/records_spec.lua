local command = require("support.command")
local native = require("etude.native")
local suite = require("support.suite")

local function read_file(path, options)
  local records <close> = native.open_records(path, options)
  local rows, lines = {}, {}
  for cells, line in records.next, records do
    rows[#rows + 1], lines[#lines + 1] = cells, line
  end
  return rows, records:names(), lines
end

describe("records", function()
  local folder = command.temporary_folder()
  teardown(function()
    folder:remove()
  end)

  local function read(text, options)
    return read_file(folder:write("a.csv", text), options)
  end

  local function refuses(text, message, options)
    assert.error_matches(function()
      read(text, options)
    end, message, 1, true)
  end

  local CLEAN = "name,age,city\nAda,36,Oslo\nBo,7,Rome\nCy,50,\n"
  for way, text in pairs({
    ["semicolons"] = CLEAN:gsub(",", ";"),
    ["tabs"] = CLEAN:gsub(",", "\t"),
    ["pipes and padding"] = CLEAN:gsub(",", " | "),
    ["Excel's sep= line"] = "sep=:\n" .. CLEAN:gsub(",", ":"),
    ["quotes after spaces"] = CLEAN:gsub("%w+", ' "%0"'),
    ["title rows"] = 'People, by age\n"The list" of 2024\n\n' .. CLEAN,
    ["padded title rows"] = "People,,\nMade,today,\n,,\n" .. CLEAN,
    ["blank rows"] = CLEAN:gsub("\n", "\n\n  \n,,\n"),
    ["trailing delimiters"] = CLEAN:gsub("\n", ",,\n"),
    ["trailing delimiters below the header"] = CLEAN:gsub("(%d,%a*)\n", "%1,\n"),
    ["no last line end"] = CLEAN:sub(1, -2),
  }) do
    it("read like clean ones with " .. way, function()
      local rows, names = read(text)
      assert.are.same({ "name", "age", "city" }, names)
      assert.are.same({ { "Ada", "36", "Oslo" }, { "Bo", "7", "Rome" }, { "Cy", "50", "" } }, rows)
    end)
  end

  it("hold delimiters, quotes and line ends in quotes, and know their lines", function()
    local rows, _, lines = read('text,n\r\n"a, ""b""\r\n\r\nc",1\r\n5" nail,2\r\n')
    assert.are.same({ { 'a, "b"\n\nc', "1" }, { '5" nail', "2" } }, rows)
    assert.are.same({ 2, 5 }, lines)
  end)

  it("number the columns where there is no header, and take commas between digits", function()
    local rows, names = read("1,5;2,5\n3,5;4,5\n")
    assert.are.same({ { { "1,5", "2,5" }, { "3,5", "4,5" } }, { "1", "2" } }, { rows, names })
  end)

  it("take a TSV file's quotes as text, even where the first is far down", function()
    local rows = read(("good , very\t1\n"):rep(900) .. '" no " he said\t0\n"open\t1')
    assert.are.same({ { '" no " he said', "0" }, { '"open', "1" } }, { rows[901], rows[902] })
  end)

  it("may have one column", function()
    assert.are.same({ { "a, b" }, { "c" } }, (read("text\na, b\nc\n", { header = true })))
  end)

  it("name the option that settles each ambiguity", function()
    local two_delimiters = "a,b|c\n1,x|2\n3,y|4\n"
    refuses(two_delimiters, "'|' and ',' cut the rows equally well; set the option delimiter")
    assert.are.same({ "1,x", "2" }, read(two_delimiters, { delimiter = "|" })[1])

    local all_text = "ask,reply\nhi,hello\nbye,later\n"
    refuses(all_text, "line 1 is ambiguous: it may name the columns or be the first row")
    assert.are.equal(3, #read(all_text, { header = false }))
    assert.are.equal(2, #read(all_text, { known_column = "reply" }))

    local two_quotes = 'a\t1\n"b\t0\nc"\t1\nd\t0\n'
    refuses(two_quotes, "the quote on line 2 is ambiguous")
    assert.are.equal(4, #read(two_quotes, { quotes = false }))
    assert.are.equal(3, #read(two_quotes, { quotes = true }))

    assert.are.same({ { "1", "2" } }, (read("made,by\nx,y\n1,2\n", { first_line = 2 })))
  end)

  it("name the line of a damaged row", function()
    refuses(CLEAN .. "Di,3\n", "line 5 has 2 cells, but the table that starts on line 1 has 3")
    refuses(CLEAN .. "Di,3,Bath,UK\n", "line 5 has 4 cells")
    refuses(CLEAN .. 'Di,3,"Ba', "line 5 has a quoted cell that is never closed")
    refuses(CLEAN .. 'Di,3,"B"a\n', "line 5 has a quoted cell with text after its closing quote")
  end)

  it("refuse what is no table, or too wide", function()
    refuses("\n,,\n", "the file is empty", { delimiter = "," })
    refuses("<!DOCTYPE html>\n<p>a,b\n", "the file is a web page")
    refuses(("1,"):rep(65536) .. "1\n", "line 1 has more than the limit of 65536 columns")
  end)

  it("find a column by its name, in any case", function()
    local records <close> = native.open_records(folder:write("a.csv", "Body Mass,a,a\n1,2,3\n"))
    assert.are.equal(1, records:find("body_mass"))
    assert.error_matches(function()
      records:find("a")
    end, "2 columns are named 'a'")
    assert.error_matches(function()
      records:find("b")
    end, "there is no column 'b'; line 1 names 'Body Mass', 'a', 'a'")
  end)

  suite.it_with_peers("agree with Python's csv module on random files", function()
    local script = suite.root .. "/tests/lua/text_files/random_csv.py"
    local stdout = command.output_of({ suite.torch_python, script, folder.path, 300 })
    local cases, doubtful = require("dkjson").decode(stdout), 0
    assert.are.equal(300, #cases)
    for _, case in ipairs(cases) do
      local guessed, rows = pcall(read_file, case.path)
      if not guessed then
        assert.matches("ambiguous", rows)
        doubtful = doubtful + 1
        rows = read_file(case.path, { delimiter = case.delimiter, quotes = true })
      end
      assert.are.same(case.rows, rows, case.path)
    end
    assert.is_true(doubtful < 30, doubtful)
  end)
end)
