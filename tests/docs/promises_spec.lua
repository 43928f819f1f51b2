local suite = require("support.suite")
local utils = require("pl.utils")

local ROW_COUNT = 40

local function rows_of_the_page()
  local page, rows = assert(utils.readfile(suite.root .. "/docs/promises.md")), {}
  for number, last_cell in page:gmatch("\n| (%d+) |[^\n]*| ([^|\n]*) |%f[\n]") do
    local files = {}
    for file in last_cell:gmatch("`(.-)`") do
      table.insert(files, file)
    end
    table.insert(rows, { number = tonumber(number), files = files })
  end
  return rows
end

local function has_test_of(number, file)
  local source = assert(utils.readfile(suite.root .. "/tests/" .. file))
  local name = file:find("%.c$") and "%%(%%s*row_%d_" or '"row %d: '
  return source:find(name:format(number)) ~= nil
end

describe("the page of promises", function()
  local rows = rows_of_the_page()

  it("numbers its faults from 1 to 40", function()
    assert.are.equal(ROW_COUNT, #rows)
    for place, row in ipairs(rows) do
      assert.are.equal(place, row.number)
    end
  end)

  it("names, for each, files that have a test of it", function()
    for _, row in ipairs(rows) do
      assert.is_true(#row.files > 0, ("row %d names no file"):format(row.number))
      for _, file in ipairs(row.files) do
        assert.is_true(has_test_of(row.number, file), ("%s lacks row %d"):format(file, row.number))
      end
    end
  end)
end)
