---Chosen columns of a file in memory, and their conversion to numbers or categories.
local class = require("etude.class")
local errors = require("etude.errors")
local native = require("etude.native")
local spelling = require("etude.data.table.spelling")

local SHOWN_CHARACTERS = 40

---@class etude.Sheet
---@field source string The path, or whatever else messages call it.
---@field names string[]
---@field grid etude.Grid
---@field delimiter? string
---@field decimal? string The mark that was given, or that the numbers show.
---@field categories table<integer, string[]> By column; a cell's value is its place in the list.
---@field first_rows table<integer, integer[]> Where each of those first appears.
---@field private _surveys table<integer, etude.Survey>
---@overload fun(source: string, names: string[]): etude.Sheet
local Sheet = class.new("Sheet")

---@param source string
---@param names string[]
function Sheet:init(source, names)
  self.source = source
  self.names = names
  self.grid = native.new_grid(#names)
  self.categories, self.first_rows, self._surveys = {}, {}, {}
end

---@param records etude.Records
---@param places integer[] Where each column is in the file.
---@param missing string[]
function Sheet:load(records, places, missing)
  self.delimiter = records:dialect().delimiter
  self.grid:load(records, places, missing)
  if #self.grid == 0 then
    errors.fail("%s: there are no rows below the header", self.source)
  end
end

---@return integer[]
function Sheet:all_rows()
  local rows = {}
  for row = 1, #self.grid do
    rows[row] = row
  end
  return rows
end

---Such as "cars.csv:14".
---@param row integer
---@return string
function Sheet:row_name(row)
  return ("%s:%d"):format(self.source, self.grid:line(row))
end

---A cell as messages show it, such as "'1,5' on line 14".
---@param text string
---@param row integer
---@return string
function Sheet:quote(text, row)
  local cut = (utf8.len(text) or 0) > SHOWN_CHARACTERS and utf8.offset(text, SHOWN_CHARACTERS)
  local shown = (cut and text:sub(1, cut - 1) .. "..." or text):gsub("[\1-\31]", " ")
  return ("'%s' on line %d"):format(shown, self.grid:line(row))
end

---@param column integer
---@param format string
---@param ... any
---@return string message
function Sheet:about(column, format, ...)
  return ("%s: column '%s' %s"):format(self.source, self.names[column], format:format(...))
end

---@param column integer
---@param format string
---@param ... any
function Sheet:fail(column, format, ...)
  errors.fail("%s", self:about(column, format, ...))
end

---@param column integer
---@return etude.Survey
function Sheet:survey(column)
  self._surveys[column] = self._surveys[column] or self.grid:survey(column)
  return self._surveys[column]
end

---@param column integer
---@return integer numbers
---@return integer texts
function Sheet:count_kinds(column)
  local survey = self:survey(column)
  local texts = survey.text and survey.text.count or 0
  return #self.grid - texts - (survey.missing and survey.missing.count or 0), texts
end

---@param sheet etude.Sheet
---@param columns integer[]
---@return string? decimal Nil if they show neither mark, or both.
local function decimal_shown(sheet, columns)
  local point, comma
  for _, column in ipairs(columns) do
    point = point or sheet:survey(column).point
    comma = comma or sheet:survey(column).comma
  end
  if not (point and comma) then
    return point and "." or comma and "," or nil
  end
end

---@param sheet etude.Sheet
---@param column integer
---@param given? string
---@return string
local function decimal_of(sheet, column, given)
  local survey = sheet:survey(column)
  local point, comma, ambiguous = survey.point, survey.comma, survey.ambiguous
  local misfit = given == "." and comma or given == "," and point
  if misfit then
    local cell = sheet:quote(misfit.text, misfit.row)
    sheet:fail(column, "has %s, which is no number if the option decimal is '%s'", cell, given)
  elseif point and comma then
    local first, second = sheet:quote(point.text, point.row), sheet:quote(comma.text, comma.row)
    sheet:fail(column, "mixes decimal marks, as in %s and %s; write them alike", first, second)
  end

  local decimal = point and "." or comma and "," or sheet.decimal
  if decimal or not ambiguous then
    return decimal or "."
  end
  -- Where spreadsheets write semicolons, a point is as likely to mark thousands.
  if ambiguous.text:find(",", 1, true) or sheet.delimiter == ";" then
    sheet:fail(
      column,
      "is ambiguous: the mark in %s may come before decimals or thousands; set the option "
        .. "decimal to '.' or ','",
      sheet:quote(ambiguous.text, ambiguous.row)
    )
  end
  return "."
end

---@param columns integer[]
---@param given? string The decimal mark that they must have.
---@param likely? string The one to take if no number shows it.
function Sheet:to_numbers(columns, given, likely)
  self.decimal = given or decimal_shown(self, columns) or likely
  for _, column in ipairs(columns) do
    self.grid:to_numbers(column, decimal_of(self, column, given))
  end
end

---@param column integer
---@param limit integer
---@return boolean done False if there are more categories than that.
function Sheet:to_categories(column, limit)
  local texts = self.grid:distinct(column, limit)
  if not texts then
    return false
  end
  local first_row_of = {}
  for text, row in pairs(texts) do
    local name = spelling.name(text)
    first_row_of[name] = math.min(row, first_row_of[name] or row)
  end

  local names, first_rows, codes = spelling.sorted(first_row_of), {}, {}
  for code, name in ipairs(names) do
    codes[name], first_rows[code] = code, first_row_of[name]
  end
  for text in pairs(texts) do
    codes[text] = codes[spelling.name(text)]
  end
  self.grid:to_codes(column, codes)
  self.categories[column], self.first_rows[column] = names, first_rows
  return true
end

---@param column integer
---@param code integer
---@return string
function Sheet:quote_category(column, code)
  return self:quote(self.categories[column][code], self.first_rows[column][code])
end

return Sheet
