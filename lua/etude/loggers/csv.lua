local LogFile = require("etude.logging.log_file")
local destination = require("etude.logging.destination")
local native = require("etude.native")
local options = require("etude.logging.options")
local tables = require("etude.tables")
local text = require("etude.logging.text")

local FIXED_COLUMNS = "step,time,run_name"
local READ_BYTES = 1 << 20

local number = native.log_number

---@alias etude.CSVRow { step: integer, start: string, cells: table<integer, string> }

---Writes a row for each step and a column for each name.
---@class etude.loggers.CSV: etude.Destination
---@field _columns string[]
---@field _places table<string, integer>
---@field _titled? integer How many columns the file has. Nil until a resumed run has cut it back.
---@field _rows integer How many the file has.
---@field _row? etude.CSVRow Not written yet.
---@field _flushed_row? etude.CSVRow The file's last, if a flush wrote it before its step was over.
---@overload fun(options?: { filename?: string, flush_interval?: integer, overwrite?: boolean }): etude.loggers.CSV
local CSV = destination.define("CSV", options.of_file("{run_name}/metrics.csv"))

---@param path string
---@return integer
local function count_rows(path)
  local file <close> = io.open(path, "rb")
  if not file then
    return 0
  end
  local lines = 0
  for piece in file:lines(READ_BYTES) do
    lines = lines + select(2, piece:gsub("\n", "\n"))
  end
  return math.max(lines - 1, 0)
end

---@param saved? table
function CSV:_open(saved)
  self.filename, self._run_cell =
    self:_path(self.options.filename), text.csv_cell(self._state.run_name)
  ---@param file file*
  ---@return boolean
  local function is_own(file)
    local header, first_row = file:read("l", "L")
    local rest = first_row and first_row:match("^[^,]*,[^,]*,(.*)\n")
    local has_name = not rest or (rest .. ","):sub(1, #self._run_cell + 1) == self._run_cell .. ","
    return has_name and (header or ""):sub(1, #FIXED_COLUMNS) == FIXED_COLUMNS
  end
  local layout = { path = self.filename, header = FIXED_COLUMNS .. "\n", is_own = is_own }
  self._file = LogFile(self, layout, saved and #layout.header)

  self._columns, self._places, self._titled, self._rows, self._row = {}, {}, 0, 0, nil
  self._flushed_row, self._goes_further = nil, false
  if saved and self._file.resumed then
    self:_add_columns(saved.columns)
    local found = count_rows(self._file.path)
    self._titled, self._rows, self._goes_further =
      nil, math.min(saved.rows, found), found > saved.rows
    self._row = saved.row and tables.merge(saved.row, { cells = tables.merge(saved.row.cells) })
  end
end

---@param names string[]
function CSV:_add_columns(names)
  for _, name in ipairs(names) do
    if not self._places[name] then
      table.insert(self._columns, name)
      self._places[name] = #self._columns
    end
  end
end

---@return boolean done
function CSV:_retitle()
  local titles = { FIXED_COLUMNS }
  for index, name in ipairs(self._columns) do
    local is_taken = name == "step" or name == "time" or name == "run_name"
    titles[index + 1] = text.csv_cell(is_taken and "metrics/" .. name or name)
  end
  local done = self._file:retitle(table.concat(titles, ",") .. "\n", self._rows)
  self._titled = done and #self._columns or self._titled
  return done
end

---@return etude.CSVRow? written
function CSV:_write_row()
  local row, count = self._row, #self._columns
  self._row = nil
  if not row or self._titled ~= count and not self:_retitle() then
    return nil
  end
  local cells = row.cells
  for place = 1, count do
    cells[place] = cells[place] or ""
  end
  local taken = self._file:append(row.start .. table.concat(cells, ",") .. "\n")
  self._rows = self._rows + (taken and 1 or 0)
  self._file:pace(row.step)
  return taken and row or nil
end

---An evaluation after a fit logs at the fit's last step, so that step's row is written again.
---@param step integer
function CSV:_reopen_flushed_row(step)
  local row = self._flushed_row
  self._flushed_row = nil
  if row and row.step == step then
    self._row, self._rows, self._titled = row, self._rows - 1, nil
  end
end

---@param metrics table<string, any>
---@param step? integer
function CSV:log_metrics(metrics, step)
  if next(metrics) == nil then
    return
  end
  step, self._goes_further = self:_step(step), false
  if self._flushed_row then
    self:_reopen_flushed_row(step)
  end
  if not self._row or self._row.step ~= step then
    self:_write_row()
    local start = number(step) .. "," .. number(self:_seconds(step)) .. "," .. self._run_cell .. ","
    self._row = { step = step, start = start, cells = {} }
  end

  local cells, places = self._row.cells, self._places
  for name, value in pairs(metrics) do
    if not places[name] then
      self:_add_columns((text.names(metrics)))
    end
    cells[places[name]] = type(value) == "number" and number(value) or text.csv_cell(value)
  end
end

---The step's row may still grow, so it goes into the checkpoint instead of the file.
---@return table
function CSV:_position()
  self._file:sync()
  local row = self._row or self._flushed_row
  return {
    columns = tables.merge(self._columns),
    rows = self._rows - (self._flushed_row and 1 or 0),
    row = row and tables.merge(row, { cells = tables.merge(row.cells) }),
  }
end

function CSV:_flush()
  if not self._goes_further then -- or else this is a finished run, and the file has all of it
    self._flushed_row = self:_write_row() or self._flushed_row
  end
  self._file:flush()
end

function CSV:_close()
  self:_flush()
  self._file:close()
end

return CSV
