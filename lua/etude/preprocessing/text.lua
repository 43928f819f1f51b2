---Makes batches of new texts, encoded as those that a model was trained on.
local Columns = require("etude.data.text.columns")
local class = require("etude.class")
local csv = require("etude.data.csv")
local errors = require("etude.errors")
local files = require("etude.data.text.files")
local native = require("etude.native")
local option = require("etude.option")

local OWNER = "the preprocessing of text"
local VERSION = 1
local EXAMPLE_LENGTH = 8
local LINES_TO_JUDGE = 20

local SOURCES = option.list({ required = true })
local BATCH_SIZE = option.integer({ required = true, min = 1 })

---All but the length tell how the training file was saved. Its columns are numbers if it had no header.
local SCHEMA = {
  kind = option.choice({ choices = { "text" }, required = true }),
  version = option.integer({ default = VERSION, min = 1, max = VERSION }),
  max_length = option.integer({ required = true, min = 1 }),
  text = csv.column(),
  pair = csv.column(),
  target = csv.column(),
  width = option.integer({ min = 1 }),
  extension = option.string(),
  delimiter = option.string(),
}

---@alias etude.TextItems fun(): { text: string, pair?: string }?, string?

---@class etude.TextReader
---@field private _stored table
---@field private _tokenizer etude.Tokenizer
---@overload fun(given: any, tokenizer: any): etude.TextReader
local Reader = class.new("TextReader")

---@param given any
---@param tokenizer any
function Reader:init(given, tokenizer)
  self._stored = option.resolve(OWNER, SCHEMA, given)
  self._tokenizer = tokenizer or errors.fail("%s needs a tokenizer", OWNER)
end

---@param path string
---@param delimiter string
---@return boolean
local function lines_hold(path, delimiter)
  local file <close> = native.open_text_file(path)
  for line, number in file.line, file do
    if line:find("%S") and not line:find(delimiter, 1, true) then
      return false
    elseif number == LINES_TO_JUDGE then
      break
    end
  end
  return true
end

---A .txt file is a table only if the model learnt from one, and it looks like that one.
---@param path string
---@param stored table
---@return boolean
local function has_columns(path, stored)
  local extension = files.extension(path)
  if stored.pair or files.is_json(path) or extension == "csv" or extension == "tsv" then
    return true
  end
  return extension == stored.extension and stored.delimiter and lines_hold(path, stored.delimiter)
end

---@param path string
---@return etude.TextItems
local function line_items(path)
  local file = native.open_text_file(path)
  return function()
    for line, number in file.line, file do
      if line:find("%S") then
        return { text = line }, ("%s:%d"):format(path, number)
      end
    end
    local _ <close> = file
  end
end

---Without a header the columns go by position, with or without the target's.
---@param columns etude.TextColumns
---@param stored table
---@return { text: integer, pair?: integer }
local function places_by_position(columns, stored)
  local width, text, pair = #columns.names, stored.text, stored.pair
  if width == (pair and 2 or 1) then
    return pair and { text = text < pair and 1 or 2, pair = text < pair and 2 or 1 } or { text = 1 }
  elseif width ~= stored.width and width ~= stored.width - 1 then
    local problem = "%s has %d columns, but the model learnt from %d without a header"
    errors.fail(problem, columns.path, width, stored.width)
  end
  local function moved(place)
    return place and width < stored.width and place > stored.target and place - 1 or place
  end
  return { text = moved(text), pair = moved(pair) }
end

---@param path string
---@param stored table
---@return etude.TextItems
local function column_items(path, stored)
  local is_json, is_named = files.is_json(path), type(stored.text) == "string"
  local by_position = math.type(stored.text) and not is_json
  local columns = Columns(path, {
    is_json = is_json,
    header = not by_position,
    known_column = is_named and stored.text or nil,
    delimiter = files.extension(path) == "tsv" and "\t" or nil,
  })
  local places = by_position and places_by_position(columns, stored)
    or {
      text = is_named and columns:find(stored.text) or columns:guess("text", {}),
      pair = stored.pair and columns:find(is_named and stored.pair or "pair"),
    }
  local next_row = columns:rows(places)
  return function()
    local cells, line = next_row()
    local _ <close> = not cells and columns
    return cells, cells and ("%s:%d"):format(path, line)
  end
end

---@param source any
---@param number integer Its place among the sources.
---@param stored table
---@return etude.TextItems
local function items_of(source, number, stored)
  if type(source) == "string" then
    return has_columns(source, stored) and column_items(source, stored) or line_items(source)
  elseif type(source) ~= "table" or type(source.text) ~= "string" then
    local problem = "a model of text takes files, or { text = ..., pair = ... }, but got %s"
    errors.fail(problem, errors.describe(source))
  elseif stored.pair and not source.pair then
    errors.fail("the model learnt from pairs of texts, so give it { text = ..., pair = ... }")
  end
  return function()
    local item = source
    source = nil
    return item, ("text %d"):format(number)
  end
end

---@param items { text: string, pair?: string }[]
---@return etude.Batch
function Reader:_encode(items)
  local tokenizer, most = self._tokenizer, self._stored.max_length
  local input, mask, types, longest = {}, {}, {}, 0
  for row, item in ipairs(items) do
    local ids, type_ids = tokenizer:encode(item.text, { pair = item.pair, max_length = most })
    input[row], mask[row], types[row], longest = ids, {}, type_ids or {}, math.max(longest, #ids)
  end
  local length = native.padded_length(longest, most)
  for row, ids in ipairs(input) do
    for place = 1, length do
      mask[row][place] = ids[place] and 1 or 0
      ids[place], types[row][place] = ids[place] or tokenizer.pad_id or 0, types[row][place] or 0
    end
  end
  local tensor = native.functions.tensor
  return {
    input = tensor(input, "int64"),
    attention_mask = tensor(mask, "int64"),
    token_type_ids = tensor(types, "int64"),
  }
end

---A text from a file is named by its line, as in "reviews.tsv:14".
---@param sources any[] Paths, or `{ text = ..., pair = ... }`.
---@param batch_size integer
---@return fun(): etude.Batch?, string[]?
function Reader:batches(sources, batch_size)
  option.check("batches", "sources", SOURCES, sources)
  batch_size = option.check("batches", "batch_size", BATCH_SIZE, batch_size)
  local number, next_item = 0, nil
  return function()
    local items, names = {}, {}
    while #items < batch_size and (next_item or number < #sources) do
      if not next_item then
        number = number + 1
        next_item = items_of(sources[number], number, self._stored)
      end
      local item, name = next_item()
      items[#items + 1], names[#items + 1] = item, item and name
      next_item = item and next_item
    end
    return items[1] and self:_encode(items), items[1] and names
  end
end

---@return etude.Batch
function Reader:example()
  local etude = native.functions
  local ids = etude.zeros({ 1, math.min(EXAMPLE_LENGTH, self._stored.max_length) }, "int64")
  return { input = ids, attention_mask = etude.ones_like(ids), token_type_ids = ids:clone() }
end

---@param given any
---@param tokenizer any
---@return etude.TextReader
return function(given, tokenizer)
  return Reader(given, tokenizer)
end
