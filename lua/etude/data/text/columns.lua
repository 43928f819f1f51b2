---Reads chosen columns from CSV, TSV or JSON Lines, and finds those that the user did not name.
local JsonLines = require("etude.data.text.json_lines")
local class = require("etude.class")
local csv = require("etude.data.csv")
local errors = require("etude.errors")
local native = require("etude.native")
local tables = require("etude.tables")

local USUAL_NAMES = {
  text = { "text", "sentence" },
  target = { "label", "target", "class" },
}
local SAMPLE_ROWS = 500

---Hold it in a `<close>` variable.
---@class etude.TextColumns
---@field path string
---@field names string[] For JSON Lines, those of the first record.
---@field dialect? etude.RecordsOptions None for JSON Lines.
---@field private _options table
---@field private _records? etude.Records
---@field private _lines? etude.JsonLines
---@field private _first? table
---@overload fun(path: string, options: table): etude.TextColumns
local Columns = class.new("TextColumns")

---@param path string
---@param options table `is_json`, and an etude.RecordsOptions.
function Columns:init(path, options)
  self.path, self._options = path, options
  if not options.is_json then
    self._records = native.open_records(path, options)
    self.names, self.dialect = self._records:names(), self._records:dialect()
    return
  end
  self._lines = JsonLines(path, options.encoding)
  self._first = self._lines:next() or errors.fail("%s: the file is empty", path)
  self.names = tables.sorted_keys(self._first)
end

function Columns:__close()
  local _ <close> = self._records or self._lines
end

---@param column string|integer
---@return integer place Among the names.
function Columns:find(column)
  if self._records then
    return csv.find_column(self.path, self._records, column)
  end
  for place, name in ipairs(self.names) do
    if name == column then
      return place
    end
  end
  local known = table.concat(self.names, "', '")
  errors.fail(
    "%s: line %d has no field '%s'; it has '%s'",
    self.path,
    self._lines.line,
    column,
    known
  )
  return 0
end

---@param places table<any, integer>
---@return table<any, string>? cells
---@return integer? line
function Columns:_next(places)
  local lines, cells = self._lines, {}
  local row, line
  if lines then
    row, self._first = self._first or lines:next(), nil
    line = lines.line
  else
    row, line = self._records:next()
  end
  if not row then
    return nil
  end
  for key, place in pairs(places) do
    cells[key] = lines and lines:field(row, self.names[place]) or row[place]
  end
  return cells, line
end

---@param places table<any, integer>
---@return fun(): table<any, string>?, integer? next_row Gives cells under those keys, and the line.
function Columns:rows(places)
  return function()
    return self:_next(places)
  end
end

---Of two columns, the one whose values clearly repeat more.
---@param places integer[]
---@return integer?
function Columns:_repeating(places)
  local sample <close> = Columns(self.path, self._options)
  local seen, counts = { {}, {} }, { 0, 0 }
  for _ = 1, SAMPLE_ROWS do
    for side, cell in ipairs(sample:_next(places) or {}) do
      counts[side] = counts[side] + (seen[side][cell] and 0 or 1)
      seen[side][cell] = true
    end
  end
  local fewer = counts[1] < counts[2] and 1 or 2
  return 2 * counts[fewer] <= counts[3 - fewer] and places[fewer] or nil
end

---Finds a column by its usual name, or as the only one that is left.
---@param role "text"|"target"
---@param taken table<string, integer> The places of the other roles.
---@return integer
function Columns:guess(role, taken)
  local is_taken, free = {}, {}
  for _, place in pairs(taken) do
    is_taken[place] = true
  end
  for place in ipairs(self.names) do
    free[#free + 1] = not is_taken[place] and place or nil
  end
  for _, usual in ipairs(USUAL_NAMES[role]) do
    for _, place in ipairs(free) do
      if self.names[place]:lower() == usual then
        return place
      end
    end
  end

  local is_one_of_two = role == "target" and #free == 2 and not taken.text
  local found = is_one_of_two and self:_repeating(free) or #free == 1 and free[1]
  if not found then
    local problem = "%s: it is ambiguous which column is the %s; set the option %s to one of '%s'"
    errors.fail(problem, self.path, role, role, table.concat(self.names, "', '"))
  end
  return found --[[@as integer]]
end

return Columns
