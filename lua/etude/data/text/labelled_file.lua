---Reads a file of labelled text into a token writer, and finds what it holds by mistake.
local Columns = require("etude.data.text.columns")
local errors = require("etude.errors")
local files = require("etude.data.text.files")
local labels = require("etude.data.text.labels")
local trimmed = require("etude.logging.text").trimmed

local labelled_file = {}

local SENTENCE = "%S %S+ %S+ %S"
local ROWS_A_CLASS_TO_SUSPECT_A_LONE_ONE = 10

---@param path string
---@param reading table
---@return etude.TextColumns
---@return table<string, integer> places Of the text, the target and perhaps the pair.
local function open(path, reading)
  local columns, places, role_of = Columns(path, reading), {}, {}
  for _, role in ipairs({ "text", "pair", "target" }) do
    local place = reading[role] and columns:find(reading[role])
    if role_of[place] then
      errors.fail("%s: %s and %s are the same column", path, role_of[place], role)
    elseif place then
      places[role], role_of[place] = place, role
    end
  end
  places.target = places.target or columns:guess("target", places)
  places.text = places.text or columns:guess("text", places)

  -- A first row with an odd label looks just like a header, apart from its text.
  local dialect, is_guessed = columns.dialect or {}, reading.header == nil and not reading.text
  if dialect.header and is_guessed and columns.names[places.text]:find(SENTENCE) then
    errors.fail(
      "%s: line %d is ambiguous: it may name the columns, or be a text with the label '%s'; "
        .. "set the option header to true or false",
      path,
      dialect.first_line,
      columns.names[places.target]
    )
  end
  return columns, places
end

---@param path string
---@param reading table
---@param writer etude.TokenWriter
---@return table notes
function labelled_file.write(path, reading, writer)
  local columns <close>, places = open(path, reading)
  local reader, is_missing = labels.Reader(reading), { [""] = true }
  local unlabelled, empty = 0, 0
  for _, cell in ipairs(reading.missing) do
    is_missing[tostring(cell)] = true
  end
  for cells, line in columns:rows(places) do
    local cell = trimmed(cells.target)
    if is_missing[cell] then
      unlabelled = unlabelled + 1
    else
      local label, problem = reader:read(cell, line)
      if not label then
        errors.fail("%s: line %d: the label '%s' %s", path, line, cell:sub(1, 60), problem)
      end
      empty = empty + (cells.text:find("%S") and 0 or 1)
      writer:add_labelled(cells.text, cells.pair, reading.max_length, label --[[@as number]])
    end
  end
  return {
    labels = reader.names,
    lone_lines = reader.lone_lines,
    unlabelled = unlabelled,
    empty = empty,
  }
end

---Works from the notes, so that a file whose tokens are in the cache gets the same warnings.
---@param path string
---@param notes table
---@param rows integer
function labelled_file.report(path, notes, rows)
  if rows == notes.empty then
    errors.fail("%s has no row with both a text and a label", path)
  end
  if notes.unlabelled > 0 then
    errors.warn("%s: %d of its rows have no label, and are left out", path, notes.unlabelled)
  end
  if notes.empty > 0 then
    errors.warn("%s: %d of its rows have a label but no text", path, notes.empty)
  end
  for index, line in ipairs(notes.lone_lines) do
    if line and rows >= ROWS_A_CLASS_TO_SUSPECT_A_LONE_ONE * #notes.labels then
      local question = "%s: only line %d has the label '%s'; is it a typing error, or a total?"
      errors.warn(question, path, line, notes.labels[index])
      return
    end
  end
end

---How to find the text in files to predict from.
---@param path string
---@param reading table
---@return table
function labelled_file.describe(path, reading)
  local columns <close>, places = open(path, reading)
  local dialect = columns.dialect or { header = true }
  local function named(place)
    return dialect.header and columns.names[place] or place
  end
  return {
    kind = "text",
    version = 1,
    max_length = reading.max_length,
    text = named(places.text),
    pair = named(places.pair),
    target = named(places.target),
    width = #columns.names,
    extension = files.extension(path),
    delimiter = dialect.delimiter,
  }
end

return labelled_file
