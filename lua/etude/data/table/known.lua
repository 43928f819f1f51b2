---Reads a table whose columns an earlier one has settled.
local Sheet = require("etude.data.table.sheet")
local csv = require("etude.data.csv")
local errors = require("etude.errors")
local native = require("etude.native")
local spelling = require("etude.data.table.spelling")
local tables = require("etude.tables")

local known = {}

---@param columns etude.TableColumn[]
---@return string[] names
---@return integer[] places 1, 2 and so on.
function known.names(columns)
  local names, places = {}, {}
  for place, column in ipairs(columns) do
    names[place], places[place] = column.name, place
  end
  return names, places
end

---@param sheet etude.Sheet
---@param column integer
---@param values string[]
local function warn_of_unseen(sheet, column, values)
  local find, unseen = spelling.finder(values), {}
  for code, name in ipairs(sheet.categories[column]) do
    unseen[#unseen + 1] = not find(name) and code or nil
  end
  if #unseen > 0 then
    local first = sheet:quote_category(column, unseen[1])
    local format = "has values that training did not see (%d, such as %s); they set no feature"
    errors.warn("%s", sheet:about(column, format, #unseen, first))
  end
end

---@param sheet etude.Sheet
---@param columns etude.TableColumn[]
---@param preprocessing etude.TablePreprocessing
---@param decimal? string
function known.convert(sheet, columns, preprocessing, decimal)
  local numbers = {}
  for place, column in ipairs(columns) do
    if column.values then
      sheet:to_categories(place, math.maxinteger)
      if column ~= preprocessing.target then
        warn_of_unseen(sheet, place, column.values)
      end
    else
      local text = sheet:survey(place).text
      if text then
        sheet:fail(place, "must hold numbers, but has %s", sheet:quote(text.text, text.row))
      end
      numbers[#numbers + 1] = place
    end
  end
  local saved_alike = sheet.delimiter == preprocessing.delimiter
  sheet:to_numbers(numbers, decimal, saved_alike and preprocessing.decimal or nil)
end

---With no header, columns go by position, and those after the target move up if it is left out.
---@param path string
---@param records etude.Records
---@param names string[]
---@param preprocessing etude.TablePreprocessing
---@return integer[]
local function find_places(path, records, names, preprocessing)
  local width, target = #records:names(), math.tointeger(tonumber(preprocessing.target.name))
  local lacks_target = not preprocessing.header and target and width == preprocessing.width - 1
  if not preprocessing.header and not lacks_target and width ~= preprocessing.width then
    errors.fail(
      "%s: there are %d columns, but the table for training had %d, and no header to match them by",
      path,
      width,
      preprocessing.width
    )
  end
  local places = {}
  for index, name in ipairs(names) do
    local position = lacks_target and math.tointeger(tonumber(name))
    if position and position == target then
      errors.fail("%s: the target's column, %d, is missing", path, target)
    end
    places[index] = csv.find_column(
      path,
      records,
      position and position > target and tostring(position - 1) or name
    )
  end
  return places
end

---@param path string
---@param columns etude.TableColumn[] Those of `preprocessing`, perhaps followed by its target.
---@param preprocessing etude.TablePreprocessing
---@param options table Of data.Table.
---@return etude.Sheet
function known.read(path, columns, preprocessing, options)
  local names = known.names(columns)
  local hints = preprocessing.header and { known_column = names[1] } or { header = false }
  local records <close> = native.open_records(path, tables.merge(hints, options))
  if preprocessing.header and not records:dialect().header then
    errors.fail("%s: a header is needed, with the columns %s", path, table.concat(names, ", "))
  end
  local sheet = Sheet(path, names)
  local places = find_places(path, records, names, preprocessing)
  sheet:load(records, places, options.missing or preprocessing.missing)
  known.convert(sheet, columns, preprocessing, options.decimal)
  return sheet
end

return known
