---`data.Table`: the rows of a CSV or TSV file, as features and a target.
local class = require("etude.class")
local csv = require("etude.data.csv")
local datasets = require("etude.data.dataset")
local description = require("etude.data.table.description")
local errors = require("etude.errors")
local fresh = require("etude.data.table.fresh")
local known = require("etude.data.table.known")
local native = require("etude.native")
local option = require("etude.option")
local spelling = require("etude.data.table.spelling")
local split = require("etude.data.table.split")
local tables = require("etude.tables")

---@param doc string
---@return etude.Option
local function columns_option(doc)
  local as_column = csv.column().accept
  return option.custom("a list of columns' names or numbers", function(value)
    local list = tables.is_list(value) and value or { value }
    local columns = {}
    for _, column in ipairs(list) do
      columns[#columns + 1] = as_column(column)
    end
    return #columns == #list and columns or nil
  end, { doc = doc })
end

local SCHEMA = tables.merge(csv.OPTIONS, {
  target = csv.column("What to predict."),
  columns = columns_option("The inputs; all the others unless given."),
  ignore = columns_option("Columns to leave out."),
  categorical = columns_option("Columns of categories, even if these are numbers."),
  task = option.choice({
    choices = { "classification", "regression" },
    doc = "By default told from the target.",
  }),
  like = option.table({ doc = "A table, a model or a preprocessing, to encode the rows alike." }),
  decimal = option.choice({ choices = { ".", "," }, doc = "The decimal mark." }),
  missing = option.strings({ doc = "What a cell holds in place of a value." }),
  max_categories = option.integer({
    default = 200,
    min = 1,
    doc = "The most values in a column of text, or classes.",
  }),
})
local SETTLED_BY_LIKE = { "columns", "ignore", "categorical", "task" }

local PATH = option.string({ required = true })
local SPLIT_SCHEMA = {
  seed = option.integer({ default = 0, doc = "Chooses the rows." }),
  group_duplicates = option.boolean({ default = true, doc = "Keep equal inputs on one side." }),
}

---@class etude.Table: etude.Dataset
---@field features integer The width of `input`.
---@field task "classification"|"regression" As given, or as told from the target.
---@field classes? string[] The names, from label 0.
---@field preprocessing etude.TablePreprocessing How a row is encoded.
---@field package _sheet etude.Sheet Its last column is the target.
---@field package _inputs integer[] Its other columns that are used.
---@field package _rows integer[]
---@field package _saved? table How the file was saved; nil if the preprocessing is another's.
---@field package _plan etude.EncodingPlan
---@field package _target_plan etude.EncodingPlan
---@overload fun(path: string, options: table): etude.Table
local Table = class.new("Table")

---@param self etude.Table
---@return etude.TablePreprocessing
local function fit(self)
  local sheet, columns = self._sheet, {}
  for index, column in ipairs(self._inputs) do
    columns[index] = description.fit(sheet, column, self._rows)
  end
  local target = description.fit(sheet, #sheet.names, self._rows)
  target.values = sheet.categories[#sheet.names] -- all of them, so that every part agrees
  local fields = { kind = "table", version = description.VERSION, columns = columns }
  return tables.merge(self._saved, fields, { target = target })
end

---@param self etude.Table
---@param preprocessing etude.TablePreprocessing
local function adopt(self, preprocessing)
  local sheet, target = self._sheet, preprocessing.target
  self._plan = description.plan(sheet, self._inputs, preprocessing.columns)
  self._target_plan = description.plan(sheet, { #sheet.names }, { target })
  self.preprocessing, self.features, self.classes = preprocessing, self._plan.width, target.values
  self.task = target.values and "classification" or "regression"
end

---@param sheet etude.Sheet
---@return integer[]
local function rows_with_targets(sheet)
  local target, rows, first_without = #sheet.names, {}, nil
  for row, value in ipairs(sheet.grid:values(target, sheet:all_rows())) do
    rows[#rows + 1] = value and row or nil
    first_without = first_without or not value and row
  end
  if #rows == 0 then
    sheet:fail(target, "is the target, but has no values")
  elseif first_without then
    local format = "has no value in %d of %d rows, first on line %d; they are left out"
    local all, line = #sheet.grid, sheet.grid:line(first_without)
    errors.warn("%s", sheet:about(target, format, all - #rows, all, line))
  end
  return rows
end

---@param sheet etude.Sheet
---@param classes string[]
local function refuse_new_classes(sheet, classes)
  local target, find = #sheet.names, spelling.finder(classes)
  for code, name in ipairs(sheet.categories[target]) do
    if not find(name) then
      local cell = sheet:quote_category(target, code)
      sheet:fail(target, "has %s, a class that the table for training did not have", cell)
    end
  end
end

---@param self etude.Table
---@param path string
---@param options table
local function read_like(self, path, options)
  local preprocessing = description.check(options.like.preprocessing or options.like)
  for _, name in ipairs(SETTLED_BY_LIKE) do
    if options[name] then
      errors.fail("data.Table: like settles what the columns are, so leave out %s", name)
    end
  end
  local columns, target = tables.merge(preprocessing.columns), preprocessing.target
  if type(options.target) == "string" and options.target ~= target.name then
    errors.fail("data.Table: like has the target '%s', not '%s'", target.name, options.target)
  end
  self._inputs = select(2, known.names(columns))
  columns[#columns + 1] = target
  self._sheet = known.read(path, columns, preprocessing, options)
  self._rows = rows_with_targets(self._sheet)
  if target.values then
    refuse_new_classes(self._sheet, target.values)
  end
  adopt(self, preprocessing)
end

---@param path string
---@param options table
function Table:init(path, options)
  option.check("data.Table", "path", PATH, path)
  options = option.resolve("data.Table", SCHEMA, options)
  if options.like then
    read_like(self, path, options)
    return
  elseif not options.target then
    errors.fail("data.Table needs target: the name or number of the column to predict")
  elseif options.columns and options.ignore then
    errors.fail("data.Table takes columns or ignore, but not both")
  end
  self._sheet, self._inputs, self._saved = fresh.read(path, options)
  self._rows = rows_with_targets(self._sheet)
  adopt(self, fit(self))
end

---@return integer
function Table:__len()
  return #self._rows
end

---The file and line of a sample, such as "cars.csv:14".
---@param index integer
---@return string
function Table:name(index)
  return self._sheet:row_name(self._rows[datasets.check_index(index, #self._rows)])
end

---@param self etude.Table
---@param rows integer[]
---@return integer[]
local function labels_of(self, rows)
  local step = self._target_plan[1]
  local labels = self._sheet.grid:values(step.column, rows)
  for index, code in ipairs(labels) do
    labels[index] = step.feature_of[code] - 1
  end
  return labels
end

---@param index integer
---@return { input: etude.Tensor, target: etude.Tensor|integer }
function Table:get(index)
  local grid, rows = self._sheet.grid, { self._rows[datasets.check_index(index, #self._rows)] }
  local target = self.classes and labels_of(self, rows)[1]
    or grid:encode(self._target_plan, rows):select(1, 1)
  return { input = grid:encode(self._plan, rows):select(1, 1), target = target }
end

---@param cursor etude.Cursor
---@return fun(): etude.Batch? next_batch
function Table:_batches(cursor)
  local grid = self._sheet.grid
  return function()
    local rows = cursor:next_samples()
    if not rows then
      return nil
    end
    for place, index in ipairs(rows) do
      rows[place] = self._rows[index]
    end
    local target = self.classes and native.functions.tensor(labels_of(self, rows), "int64")
      or grid:encode(self._target_plan, rows)
    return { input = grid:encode(self._plan, rows), target = target }
  end
end

---@param self etude.Table
---@return etude.Table
local function copy(self)
  return setmetatable(tables.merge(self), getmetatable(self))
end

---Both parts are encoded by what the first holds, so that nothing is learnt from the second.
---@param fraction number The first part's share of each class.
---@param options? { seed?: integer, group_duplicates?: boolean }
---@return etude.Table training
---@return etude.Table held_out
function Table:split(fraction, options)
  fraction = option.check("split", "the fraction", datasets.FRACTION, fraction)
  options = option.resolve("split", SPLIT_SCHEMA, options)
  local compared = options.group_duplicates and self._inputs or {}
  local order, ends = self._sheet.grid:shuffle(compared, self._rows, options.seed)
  local labels = self.classes and labels_of(self, self._rows) or {}
  local first, second = copy(self), copy(self)
  first._rows, second._rows = split(self._rows, labels, fraction, order, ends)
  if #second._rows == 0 then
    errors.fail("split: %s has too few different rows to hold any out", self._sheet.source)
  end

  local preprocessing = self._saved and fit(first) or self.preprocessing
  second._saved = nil
  adopt(first, preprocessing)
  adopt(second, preprocessing)
  return first, second
end

Table.map = datasets.map

return Table
