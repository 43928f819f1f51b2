---Makes batches of new rows, encoded as the table that a model was trained on.
local Sheet = require("etude.data.table.sheet")
local class = require("etude.class")
local description = require("etude.data.table.description")
local errors = require("etude.errors")
local known = require("etude.data.table.known")
local native = require("etude.native")
local option = require("etude.option")

local SOURCES = option.list({ required = true })
local BATCH_SIZE = option.integer({ required = true, min = 1 })

---@class etude.TableReader
---@field package _preprocessing etude.TablePreprocessing
---@overload fun(given: any): etude.TableReader
local Reader = class.new("TableReader")

---@param given any
function Reader:init(given)
  self._preprocessing = description.check(given)
end

---@param value any
---@return string? cell Nil if no cell could hold it.
local function as_cell(value)
  if type(value) == "string" then
    return value:match("^ *(.-) *$")
  elseif type(value) == "number" then
    return math.tointeger(value) and ("%d"):format(value) or native.log_number(value)
  end
  return type(value) == "boolean" and tostring(value) or nil
end

---@param preprocessing etude.TablePreprocessing
---@param row table<string|integer, any>
---@param number integer Its place among the sources.
---@return etude.Sheet
local function read_row(preprocessing, row, number)
  local names, cells = known.names(preprocessing.columns), {}
  for place, name in ipairs(names) do
    local value = row[name]
    if value == nil then
      value = row[math.tointeger(tonumber(name)) or name]
    end
    cells[place] = as_cell(value)
    if not cells[place] then
      local advice = 'it needs a number or a string, or "" if the value is missing'
      errors.fail("row %d has %s for '%s'; %s", number, errors.describe(value), name, advice)
    end
  end
  local sheet = Sheet("row", names)
  sheet.grid:append(cells, number, preprocessing.missing)
  known.convert(sheet, preprocessing.columns, preprocessing)
  return sheet
end

---@param preprocessing etude.TablePreprocessing
---@param source any
---@param number integer
---@return etude.Sheet
local function read_source(preprocessing, source, number)
  if type(source) == "string" then
    return known.read(source, preprocessing.columns, preprocessing, {})
  elseif type(source) ~= "table" or type(source.row) ~= "table" then
    errors.fail(
      "a model of a table takes CSV or TSV files, or { row = { column = value } }, but got %s",
      errors.describe(source)
    )
  end
  return read_row(preprocessing, source.row, number)
end

---A batch holds rows of one source. A row is named by its file and line, as in "cars.csv:14".
---@param sources any[]
---@param batch_size integer
---@return fun(): etude.Batch?, string[]?
function Reader:batches(sources, batch_size)
  option.check("batches", "sources", SOURCES, sources)
  batch_size = option.check("batches", "batch_size", BATCH_SIZE, batch_size)
  local columns = self._preprocessing.columns
  local _, places = known.names(columns)
  local number, done, sheet, plan = 0, 0, nil, { width = 0 }
  return function()
    if not sheet or done == #sheet.grid then
      if number == #sources then
        return nil
      end
      number, done = number + 1, 0
      sheet = read_source(self._preprocessing, sources[number], number)
      plan = description.plan(sheet, places, columns)
    end
    local rows, names = {}, {}
    for place = 1, math.min(batch_size, #sheet.grid - done) do
      rows[place], names[place] = done + place, sheet:row_name(done + place)
    end
    done = done + #rows
    return { input = sheet.grid:encode(plan, rows) }, names
  end
end

---A row whose every value is missing.
---@return etude.Batch
function Reader:example()
  local row = {}
  for _, column in ipairs(self._preprocessing.columns) do
    row[column.name] = ""
  end
  local batch = self:batches({ { row = row } }, 1)()
  return assert(batch)
end

---Gives a regression's outputs in the target's own units, and logits as they are.
---@param outputs etude.Tensor
---@return etude.Tensor
function Reader:restore(outputs)
  local target = self._preprocessing.target
  return target.values and outputs or outputs * target.scale + target.mean
end

---@param given any
---@return etude.TableReader
return function(given)
  return Reader(given)
end
