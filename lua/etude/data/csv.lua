---The options that settle how a text file or a CSV file is read.
local errors = require("etude.errors")
local option = require("etude.option")

local csv = {}

---The cells that mean no value, besides an empty one.
csv.MISSING = { "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?" }

csv.ENCODING = option.choice({
  choices = { "auto", "utf-8", "utf-16le", "utf-16be", "windows-1252" },
  doc = "Left out, it is told from the bytes.",
})

---@param doc? string
---@return etude.Option
function csv.column(doc)
  return option.custom("a column's name or number", function(value)
    if type(value) == "number" then
      return math.tointeger(value)
    end
    return type(value) == "string" and value or nil
  end, { doc = doc })
end

---Merge it into a schema. `native.open_records` takes the resolved options as they are.
---@type etude.Schema
csv.OPTIONS = {
  encoding = csv.ENCODING,
  delimiter = option.custom("one mark, such as ',' or ';', or 'tab'", function(value)
    value = value == "tab" and "\t" or value
    return type(value) == "string" and value:match("^[\t!#-/:-@[-`{-~]$") or nil
  end, { doc = "What separates the cells." }),
  quotes = option.boolean({ doc = "False if double quotes are plain text." }),
  header = option.boolean({ doc = "Whether the first row names the columns." }),
  first_line = option.integer({ min = 1, doc = "Where the table starts, below any titles." }),
}

---So that finding each of many columns takes no pass over all the others.
---@type table<etude.Records, { count: integer, places: table<string, integer|false> }>
local headers = setmetatable({}, { __mode = "k" })

---@param records etude.Records
---@return { count: integer, places: table<string, integer|false> } header False for a repeated name.
local function header_of(records)
  if not headers[records] then
    local names, places = records:names(), {}
    for place, name in ipairs(names) do
      places[name] = places[name] == nil and place
    end
    headers[records] = { count = #names, places = places }
  end
  return headers[records]
end

---The place of a column from 1, given its name or its number, which may count from -1 at the end.
---@param path string For messages.
---@param records etude.Records
---@param column string|integer
---@return integer
function csv.find_column(path, records, column)
  if type(column) == "string" then
    return header_of(records).places[column] or records:find(column)
  end
  local count = header_of(records).count
  if column == 0 or math.abs(column) > count then
    errors.fail("%s: there is no column %d; they run from 1 to %d", path, column, count)
  end
  return column > 0 and column or count + column + 1
end

return csv
