---Reads a table for the first time, and tells from its cells what each column is.
local Sheet = require("etude.data.table.sheet")
local checks = require("etude.data.table.checks")
local csv = require("etude.data.csv")
local errors = require("etude.errors")
local native = require("etude.native")
local tables = require("etude.tables")

local fresh = {}

local MOST_NUMBERED_CLASSES = 20

---@param path string
---@param records etude.Records
---@param columns? (string|integer)[]
---@return table<integer, boolean> set
---@return integer[] list
local function find_all(path, records, columns)
  local set, list = {}, {}
  for _, column in ipairs(columns or {}) do
    local place = csv.find_column(path, records, column)
    list[#list + 1] = not set[place] and place or nil
    set[place] = true
  end
  return set, list
end

---@param path string
---@param records etude.Records
---@param options table
---@return integer[] places Of the inputs, and last of the target.
local function choose_columns(path, records, options)
  local target = csv.find_column(path, records, options.target)
  local chosen, places = find_all(path, records, options.columns)
  if chosen[target] then
    errors.fail("%s: the target, '%s', cannot be among the columns too", path, options.target)
  end
  if not options.columns then
    local ignored = find_all(path, records, options.ignore)
    for place in ipairs(records:names()) do
      places[#places + 1] = place ~= target and not ignored[place] and place or nil
    end
  end
  places[#places + 1] = target
  return places
end

---@param sheet etude.Sheet
---@param column integer
---@param advice string
---@return boolean
local function holds_numbers(sheet, column, advice)
  local numbers, texts = sheet:count_kinds(column)
  local survey = sheet:survey(column)
  local text, has_fractions = survey.text, survey.point or survey.comma
  if text and (numbers > texts or has_fractions) then
    sheet:fail(
      column,
      "holds numbers, but has %s%s; correct that, add it to the option missing, or %s",
      sheet:quote(text.text, text.row),
      texts > 1 and (" and %d more that are not"):format(texts - 1) or "",
      advice
    )
  end
  return not text and numbers > 0
end

---@param sheet etude.Sheet
---@param column integer
---@param limit integer
---@param declared? boolean
local function read_input_categories(sheet, column, limit, declared)
  local advice = "list it in the option ignore if it is an id, a date or free text"
  if not sheet:to_categories(column, limit) then
    sheet:fail(column, "has over %d different values; %s, or raise max_categories", limit, advice)
  elseif declared then
    return
  end
  checks.warn_of_units(sheet, column)
  checks.refuse_ids(sheet, column, advice)
  checks.refuse_two_spellings(sheet, column, "list the column in the option categorical")
end

---Two whole numbers are classes, and so are a few that count from 0. Others are amounts.
---@param sheet etude.Sheet
---@param column integer
---@return boolean
local function numbers_are_classes(sheet, column)
  local seen, count, least, most = {}, 0, math.huge, -math.huge
  for text in pairs(sheet.grid:distinct(column, 2 * MOST_NUMBERED_CLASSES) or {}) do
    local whole = text:match("^%-?%d+$") or text:match("^(%-?%d+)[.,]00?$")
    if not whole then
      return false
    end
    local value = tonumber(whole) --[[@as number]]
    count = count + (seen[value] and 0 or 1)
    seen[value], least, most = true, math.min(least, value), math.max(most, value)
  end
  local counting = count <= MOST_NUMBERED_CLASSES and most - least + 1 == count
  if count > 2 and counting and least == 1 then
    local advice = "set the option task to 'classification' or 'regression'"
    sheet:fail(column, "is ambiguous: 1 to %d may be classes or amounts; %s", count, advice)
  end
  return count == 2 or counting and least == 0
end

---@param sheet etude.Sheet
---@param column integer
---@param task? string
---@param limit integer
---@return boolean is_number
local function read_target(sheet, column, task, limit)
  local advice = "set the option task to 'classification'"
  if task ~= "classification" then
    local is_number, text = holds_numbers(sheet, column, advice), sheet:survey(column).text
    if task and text then
      local cell = sheet:quote(text.text, text.row)
      sheet:fail(column, "needs numbers for regression, but has %s", cell)
    elseif task or is_number and not numbers_are_classes(sheet, column) then
      return true
    end
  end
  if not sheet:to_categories(column, limit) then
    sheet:fail(column, "has over %d classes; if that is right, raise max_categories", limit)
  elseif not task then
    checks.refuse_two_spellings(sheet, column, advice)
  end
  return false
end

---@param sheet etude.Sheet
---@param declared table<integer, boolean> The columns that are known to be categorical.
---@param options table
---@return integer[] inputs
local function convert(sheet, declared, options)
  local inputs, numbers, target = {}, {}, #sheet.names
  for column = 1, target - 1 do
    local is_empty = sheet.grid:distinct(column, 0) ~= nil
    if is_empty then
      errors.warn("%s", sheet:about(column, "is empty, and is left out"))
    elseif not declared[column] and holds_numbers(sheet, column, "make it categorical") then
      numbers[#numbers + 1] = column
    else
      read_input_categories(sheet, column, options.max_categories, declared[column])
    end
    inputs[#inputs + 1] = not is_empty and column or nil
  end
  if #inputs == 0 then
    errors.fail("%s: there is no column to learn from, besides the target", sheet.source)
  end

  local task = options.task or declared[target] and "classification" or nil
  local is_number = read_target(sheet, target, task, options.max_categories)
  numbers[#numbers + 1] = is_number and target or nil
  sheet:to_numbers(numbers, options.decimal)
  local rows = sheet:all_rows()
  checks.refuse_totals(sheet, numbers, rows)
  for _, column in ipairs(options.columns and {} or numbers) do
    if column ~= target then
      checks.warn_of_row_numbers(sheet, column, rows)
    end
  end
  return inputs
end

---@param path string
---@param options table Of data.Table.
---@return etude.Sheet sheet Its last column is the target.
---@return integer[] inputs
---@return table saved The fields of the preprocessing that tell how the file was saved.
function fresh.read(path, options)
  local hint = { known_column = type(options.target) == "string" and options.target or nil }
  local records <close> = native.open_records(path, tables.merge(options, hint))
  local all_names, places = records:names(), choose_columns(path, records, options)
  local categorical = find_all(path, records, options.categorical)
  local names, declared = {}, {}
  for column, place in ipairs(places) do
    names[column], declared[column] = all_names[place], categorical[place]
    csv.find_column(path, records, names[column]) -- refuses a name that two columns have
  end

  local sheet, missing = Sheet(path, names), tables.merge(options.missing or csv.MISSING)
  sheet:load(records, places, missing)
  local inputs = convert(sheet, declared, options)
  local saved = {
    missing = missing,
    header = records:dialect().header,
    width = #all_names,
    delimiter = sheet.delimiter,
    decimal = sheet.decimal,
  }
  return sheet, inputs, saved
end

return fresh
