local command = require("support.command")
local native = require("etude.native")
local saving = require("lua.text_files.saving")
local suite = require("support.suite")

local BLOCK_BYTES = 65536

describe("a text file", function()
  local folder = command.temporary_folder()
  teardown(function()
    folder:remove()
  end)

  local function read(method, path, encoding)
    local file <close> = native.open_text_file(path, encoding)
    local pieces, numbers = {}, {}
    for piece, number in file[method], file do
      pieces[#pieces + 1], numbers[#numbers + 1] = piece, number
    end
    return pieces, numbers
  end

  local function text_of(bytes, encoding)
    return table.concat((read("chunk", folder:write("a.txt", bytes), encoding)))
  end

  local function refuses(bytes, message, encoding)
    assert.error_matches(function()
      text_of(bytes, encoding)
    end, "a.txt: " .. message, 1, true)
  end

  for way, save in pairs(saving.WAYS) do
    it("reads like a clean one when saved with " .. way, function()
      local text = ("café 5 €\n\n„groß“, she said\n"):rep(5000)
      assert.are.equal(text, text_of(save(text)))
    end)
  end

  it("keeps characters and CRLF whole wherever a block ends", function()
    for shift = 1, 16 do
      local start = ("x"):rep(BLOCK_BYTES - shift)
      assert.are.equal(start .. "😀\né€\n", text_of(start .. "😀\r\né€\r\n"))
      start = ("x"):rep(BLOCK_BYTES // 2 - shift)
      assert.are.equal(start .. "😀\n😀", text_of(saving.utf16(start .. "😀\r\n😀", "<")))
    end
  end)

  it("numbers its lines, however long, with or without the last line end", function()
    local long = ("é"):rep(BLOCK_BYTES)
    for _, ending in ipairs({ "", "\n" }) do
      local path = folder:write("a.txt", "a\r\n\n" .. long .. "\rz" .. ending)
      assert.are.same({ { "a", "", long, "z" }, { 1, 2, 3, 4 } }, { read("line", path) })
    end
    assert.are.same({}, (read("line", folder:write("a.txt", ""))))
  end)

  it("tells the line on which each chunk starts", function()
    local chunks, numbers = read("chunk", folder:write("a.txt", ("line\r\n"):rep(20000)))
    assert.are.same({ 1, select(2, chunks[1]:gsub("\n", "")) + 1 }, numbers)
  end)

  suite.it_if(suite.with_zlib, "needs zlib")("may be gzipped", function()
    local path = folder:write("b.txt", saving.utf16("é\r\n", "<"))
    assert.are.equal(0, (command.execute({ "gzip", path })))
    assert.are.same({ "é" }, (read("line", path .. ".gz")))
  end)

  it("follows the option encoding, unless its BOM says otherwise", function()
    assert.are.equal("Ã©", text_of("é", "windows-1252"))
    assert.are.equal("日本", text_of(saving.utf16("日本", ">"), "utf-16be"))
    refuses("a\n\xE9", "line 2 is not valid UTF-8", "utf-8")
    refuses("\xFF\xFEa\0", "the option encoding is utf-8, but", "utf-8")
  end)

  it("names both lines where it mixes encodings", function()
    refuses("a\né\n\xE9\n", "the file mixes encodings: line 3 is not in utf-8, as line 2 is")
    refuses("\xE9\n\né\n", "the file mixes encodings: line 3 is not in windows-1252, as line 1 is")
  end)

  it("is refused if it is something else", function()
    refuses("some text, and then\nmore\0text", "line 2 holds a zero byte")
    refuses("a\n\xCF\xF0\xE8\xE2\xE5\xF2", "line 2 is not UTF-8, and makes no sense as")
    refuses("\xEF\xBB\xBF\xED\xA0\x80", "line 1 is not valid UTF-8")
    refuses("\xFF\xFEa\0\n\0\0\xD8a\0", "line 2 is not valid UTF-16")
    refuses("\xFF\xFEa\0b", "line 1 ends within a UTF-16 character")
    refuses("PK\3\4\20\0", "the file is a workbook")
    refuses("\xD0\xCF\x11\xE0\xA1", "the file is an Excel workbook")
    refuses("%PDF-1.7\n", "the file is a PDF document")
  end)

  it("refuses a line past the limit", function()
    local path = folder:write("a.txt", "a\n" .. ("x"):rep(1024):rep(65537))
    assert.error_matches(function()
      read("line", path)
    end, "line 2 is longer than the limit of 64 MiB")
  end)
end)

describe("a number", function()
  it("is read as people write it", function()
    for _, case in ipairs({
      { "1,234,567.5", ".", 1234567.5 },
      { "1.234.567,5", ",", 1234567.5 },
      { "1\u{202F}234,5", ",", 1234.5 },
      { "1'234.5", ".", 1234.5 },
      { "12,34,567", ".", 1234567 },
      { "−0.1", ".", -0.1 },
      { "+.5", ".", 0.5 },
      { "1,5E-3", ",", 0.0015 },
      { "12.5 %", ".", 0.125 },
      { "-$3", ".", -3 },
      { "3,5 €", ",", 3.5 },
      { "(7.25)", ".", -7.25 },
      { "7.25-", ".", -7.25 },
    }) do
      assert.are.equal(case[3], native.read_number(case[1], case[2]), case[1])
    end
    assert.near(
      1,
      native.read_number("123456789012345678901234e-40") / 1.23456789012345678e-17,
      1e-15
    )
  end)

  it("is not read from what only looks like one", function()
    local texts = "- . 1,5 0,123 1,2345 1234,567 1.2.3 1e 1e999 0x10 inf 1-2 (3 --3"
    for text in texts:gmatch("%S+") do
      assert.is_nil(native.read_number(text, ".") or nil, text)
    end
  end)
end)
