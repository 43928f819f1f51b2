---@meta
---The bindings in lua/bindings/grid.c and grid_values.c. Rows and columns count from 1.

---@class etude.native
local native = {}

---How many cells are of a kind, and the first of them.
---@class etude.CellCensus
---@field count integer
---@field row integer
---@field text string

---By the kinds of engine/text/column.h: missing, text, plain, point, comma and ambiguous.
---@alias etude.Survey table<string, etude.CellCensus?>

---How one column becomes features.
---@class etude.EncodingStep
---@field column integer
---@field indicator? integer The feature that a missing value sets.
---@field feature? integer Of a number.
---@field mean? number
---@field scale? number
---@field feature_of? table<integer, integer> By the code of a category.

---@class etude.EncodingPlan
---@field width integer
---@field [integer] etude.EncodingStep

---The cells of a table. Each column holds text until it is converted, and values from then on.
---@class etude.Grid
---@operator len: integer
local Grid = {}

---@param records etude.Records
---@param places integer[] Where each column is in the file.
---@param missing string[] Cells that are stored as empty.
function Grid:load(records, places, missing) end

---@param cells string[]
---@param line integer
---@param missing string[]
function Grid:append(cells, line, missing) end

---@param row integer
---@return integer
function Grid:line(row) end

---@param column integer
---@return etude.Survey
function Grid:survey(column) end

---@param column integer
---@param limit integer
---@return table<string, integer>? first_rows Of each text but the empty one. Nil past the limit.
function Grid:distinct(column, limit) end

---@param column integer
---@param decimal string
function Grid:to_numbers(column, decimal) end

---@param column integer
---@param codes table<string, integer> A text that is not here is missing.
function Grid:to_codes(column, codes) end

---@param column integer
---@param rows integer[]
---@return any[] values Numbers, with false for a missing one.
function Grid:values(column, rows) end

---Orders the rows by a hash of their values, so that equal ones are neighbours.
---@param columns integer[] With none, no two rows are equal.
---@param rows integer[]
---@param seed integer
---@return integer[] order Places in `rows`.
---@return integer[] ends The place in `order` at which each run of equal rows ends.
function Grid:shuffle(columns, rows, seed) end

---@param column integer
---@param rows integer[]
---@return integer count Of the values that are not missing.
---@return number mean
---@return number deviation
function Grid:moments(column, rows) end

---@param plan etude.EncodingPlan
---@param rows integer[]
---@return etude.Tensor features
function Grid:encode(plan, rows) end

---@param columns integer
---@return etude.Grid
function native.new_grid(columns) end
