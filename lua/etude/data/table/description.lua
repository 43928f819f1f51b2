---The plain data that says how a row becomes features: see docs/tables.md.
local errors = require("etude.errors")
local option = require("etude.option")
local spelling = require("etude.data.table.spelling")
local tables = require("etude.tables")

local description = { VERSION = 1 }

---@class etude.TableColumn
---@field name string
---@field type "number"|"category"
---@field mean? number
---@field scale? number
---@field values? string[]
---@field indicator? boolean

---@class etude.TablePreprocessing
---@field kind "table"
---@field version integer
---@field columns etude.TableColumn[]
---@field target etude.TableColumn
---@field missing string[]
---@field header boolean
---@field width integer How many columns the file had.
---@field delimiter string
---@field decimal? string

local OWNER = "a table's preprocessing"

local SCHEMA = {
  kind = option.choice({ choices = { "table" }, required = true }),
  version = option.integer({ required = true, min = 1 }),
  columns = option.list({ required = true }),
  target = option.table({ required = true }),
  missing = option.strings({ default = {} }),
  header = option.boolean({ default = true }),
  width = option.integer({ required = true, min = 2 }),
  delimiter = option.string({ default = "," }),
  decimal = option.choice({ choices = { ".", "," } }),
}

local COLUMN = {
  name = option.string({ required = true }),
  type = option.choice({ choices = { "number", "category" }, required = true }),
  indicator = option.boolean({ default = false }),
}
local NUMBER = tables.merge(COLUMN, {
  mean = option.number({ required = true }),
  scale = option.number({ required = true, above = 0 }),
})
local CATEGORY = tables.merge(COLUMN, { values = option.strings({ required = true }) })

---@param what string
---@param column any
---@return etude.TableColumn
local function check_column(what, column)
  local is_category = type(column) == "table" and column.type == "category"
  return option.resolve(what .. " of " .. OWNER, is_category and CATEGORY or NUMBER, column)
end

---Checks one that may come from a damaged file.
---@param given any
---@return etude.TablePreprocessing
function description.check(given)
  local version = type(given) == "table" and given.version
  if type(version) == "number" and version > description.VERSION then
    errors.fail("%s has version %s, which needs a newer Etude", OWNER, version)
  end
  local checked = option.resolve(OWNER, SCHEMA, given)
  local columns = {}
  for place, column in ipairs(checked.columns) do
    columns[place] = check_column("column " .. place, column)
  end
  if #columns == 0 then
    errors.fail("%s has no columns", OWNER)
  end
  checked.columns, checked.target = columns, check_column("the target", checked.target)
  return checked
end

---@param column? etude.TableColumn
---@return string # Equal for two columns that are encoded alike.
local function encoding_of(column)
  if not column then
    return ""
  end
  local scaling = ("%s %a %a"):format(column.indicator, column.mean or 0, column.scale or 0)
  return table.concat({ column.name, scaling, table.unpack(column.values or {}) }, "\0")
end

---@param first any A preprocessing.
---@param second any
---@return string? name Of the first column that the two encode differently.
function description.difference(first, second)
  first, second = description.check(first), description.check(second)
  table.insert(first.columns, first.target)
  table.insert(second.columns, second.target)
  for place = 1, math.max(#first.columns, #second.columns) do
    local own, other = first.columns[place], second.columns[place]
    if encoding_of(own) ~= encoding_of(other) then
      return (own or other).name
    end
  end
end

---@param sheet etude.Sheet
---@param column integer
---@param rows integer[]
---@return etude.TableColumn
local function fit_number(sheet, column, rows)
  local count, mean, deviation = sheet.grid:moments(column, rows)
  if math.abs(mean) + deviation == math.huge then
    sheet:fail(column, "has numbers that are too large to scale")
  end
  local scale = deviation > 0 and deviation or 1.0
  return { type = "number", mean = mean, scale = scale, indicator = count < #rows }
end

---@param names string[]
---@param codes any[]
---@return etude.TableColumn
local function fit_category(names, codes)
  local seen, values = {}, {}
  for row = 1, #codes do
    seen[codes[row]] = true
  end
  for code, name in ipairs(names) do
    values[#values + 1] = seen[code] and name or nil
  end
  return { type = "category", values = values, indicator = seen[false] or false }
end

---Learns a column's scaling or its categories from these rows alone.
---@param sheet etude.Sheet
---@param column integer
---@param rows integer[]
---@return etude.TableColumn
function description.fit(sheet, column, rows)
  local names = sheet.categories[column]
  local fitted = names and fit_category(names, sheet.grid:values(column, rows))
    or fit_number(sheet, column, rows)
  fitted.name = sheet.names[column]
  return fitted
end

---Lays out the features: each column's in turn, and then its indicator if it has one.
---@param sheet etude.Sheet
---@param places integer[] Which of the sheet's columns each one is.
---@param columns etude.TableColumn[]
---@return etude.EncodingPlan
function description.plan(sheet, places, columns)
  local plan = { width = 0 }
  for index, column in ipairs(columns) do
    local step = { column = places[index], mean = column.mean, scale = column.scale }
    if column.values then
      local find = spelling.finder(column.values)
      step.feature_of = {}
      for code, name in ipairs(sheet.categories[step.column]) do
        local place = find(name)
        step.feature_of[code] = place and plan.width + place
      end
      plan.width = plan.width + #column.values
    else
      plan.width = plan.width + 1
      step.feature = plan.width
    end
    if column.indicator then
      plan.width = plan.width + 1
      step.indicator = plan.width
    end
    plan[index] = step
  end
  return plan
end

return description
