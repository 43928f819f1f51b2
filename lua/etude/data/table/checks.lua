---Finds what a table holds by mistake, and would otherwise be learnt from in silence.
local errors = require("etude.errors")
local spelling = require("etude.data.table.spelling")

local checks = {}

local ROWS_TO_SUSPECT_AN_ID = 20
local ROUNDING_OF_TOTALS = 1e-4

---@param sheet etude.Sheet
---@param column integer
---@param advice string
function checks.refuse_two_spellings(sheet, column, advice)
  local codes = {}
  for code, name in ipairs(sheet.categories[column]) do
    local key = spelling.key(name)
    if codes[key] then
      sheet:fail(
        column,
        "is ambiguous: %s and %s may be one value; spell them alike, or %s",
        sheet:quote_category(column, codes[key]),
        sheet:quote_category(column, code),
        advice
      )
    end
    codes[key] = code
  end
end

---@param sheet etude.Sheet
---@param column integer Of categories.
---@param advice string
function checks.refuse_ids(sheet, column, advice)
  local count = #sheet.categories[column]
  if count == #sheet.grid and count >= ROWS_TO_SUSPECT_AN_ID then
    sheet:fail(column, "has another value in every row; %s", advice)
  end
end

---Amounts such as "39.2 mm" would lose their order as categories.
---@param sheet etude.Sheet
---@param column integer Of categories.
function checks.warn_of_units(sheet, column)
  local names, unit = sheet.categories[column], nil
  for _, name in ipairs(names) do
    local own = name:match("^%-?[%d.,]*%d ?(%D+)$")
    if not own or unit and own ~= unit then
      return
    end
    unit = own
  end
  if #names > 2 then
    local advice = "has numbers with the unit '%s', and is read as categories; remove the unit, or "
      .. "list the column in the option categorical"
    errors.warn("%s", sheet:about(column, advice, unit))
  end
end

---In a file that is sorted by its target, the row's number gives the answer away.
---@param sheet etude.Sheet
---@param column integer
---@param rows integer[] All of them.
function checks.warn_of_row_numbers(sheet, column, rows)
  local first, last = table.unpack(sheet.grid:values(column, { 1, #rows }))
  if #rows < ROWS_TO_SUSPECT_AN_ID or not first or last ~= first + #rows - 1 then
    return
  end
  for row, value in ipairs(sheet.grid:values(column, rows)) do
    if value ~= first + row - 1 then
      return
    end
  end
  local advice = "counts the rows, as an id does; list it in the option ignore, or in columns"
  errors.warn("%s", sheet:about(column, advice))
end

---@param sheet etude.Sheet
---@return boolean
local function ends_with_total_label(sheet)
  for column, names in pairs(sheet.categories) do
    for code, name in ipairs(names) do
      if sheet.first_rows[column][code] == #sheet.grid and spelling.key(name):find("total") then
        return true
      end
    end
  end
  return false
end

---@param sheet etude.Sheet
---@param numbers integer[] The columns that hold them.
---@param rows integer[] All of them.
function checks.refuse_totals(sheet, numbers, rows)
  local sums = 0
  for _, column in ipairs(numbers) do
    local last = sheet.grid:values(column, { #rows })[1] or 0
    local count, mean = sheet.grid:moments(column, rows)
    local is_sum = math.abs(count * mean - 2 * last) < ROUNDING_OF_TOTALS * math.abs(last)
    sums = sums + (is_sum and count > 3 and math.abs(last) > 1 and 1 or 0)
  end
  if sums > math.max(1, #numbers / 2) or sums > 0 and ends_with_total_label(sheet) then
    local line = sheet.grid:line(#rows)
    errors.fail("%s: line %d holds the totals of the rows above it; remove it", sheet.source, line)
  end
end

return checks
