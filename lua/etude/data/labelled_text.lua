---data.LabelledText: texts, or pairs of them, with a class or a score each.
local Columns = require("etude.data.text.columns")
local cache = require("etude.data.text.cache")
local class = require("etude.class")
local csv = require("etude.data.csv")
local errors = require("etude.errors")
local files = require("etude.data.text.files")
local labels = require("etude.data.text.labels")
local option = require("etude.option")
local tables = require("etude.tables")
local token_rows = require("etude.data.text.token_rows")

local OWNER = "data.LabelledText"

local COLUMN = option.custom("a column's name or number", function(value)
  return type(value) == "string" and value or math.type(value) and math.tointeger(value)
end)

local CLASSES = option.custom("a list of different names", function(value)
  local seen = {}
  for _, name in ipairs(tables.is_list(value) and value or {}) do
    if type(name) ~= "string" or seen[name] then
      return nil
    end
    seen[name] = true
  end
  return next(seen) and tables.merge(value)
end)

---The options that decide what goes into the token file.
local READING = tables.merge(csv.OPTIONS, {
  format = option.choice({ choices = { "table", "jsonl" }, doc = "By default the file's ending." }),
  text = COLUMN,
  pair = COLUMN,
  target = COLUMN,
  task = option.choice({ choices = { "classification", "regression" } }),
  max_length = option.integer({ default = 128, min = 2, max = token_rows.MAX_LENGTH }),
  max_classes = option.integer({ default = 1000, min = 1, max = 1 << 20 }),
  missing = option.list({ default = csv.MISSING, doc = "The cells that mean no label." }),
  decimal = option.choice({ choices = { ".", "," }, doc = "The decimal mark of scores." }),
})

local SCHEMA = tables.merge(token_rows.OPTIONS, READING, { classes = CLASSES })

---What `like` hands on, besides the classes. The rest may differ from file to file.
local INHERITED = {
  "tokenizer",
  "text",
  "pair",
  "target",
  "task",
  "max_length",
  "max_classes",
  "missing",
  "group_by_length",
  "cache",
}

---@class etude.LabelledText: etude.TokenRows
---@field task "classification"|"regression"
---@field classes? string[]
---@field preprocessing table
---@field package _options table
---@field private _path string
---@field private _labels string[]
---@overload fun(path: string, options: table): etude.LabelledText
local LabelledText = token_rows.class("LabelledText")

---@param path string
---@param given any
---@return table
local function resolve(path, given)
  local own =
    tables.merge(option.check(OWNER, "the options", option.table({ default = {} }), given))
  local like = own.like
  if like ~= nil and not class.is_instance(like, LabelledText) then
    errors.fail("%s: like must be another %s, but is %s", OWNER, OWNER, errors.describe(like))
  end
  local inherited = { classes = like and like.classes }
  for _, name in ipairs(like and INHERITED or {}) do
    inherited[name] = like._options[name]
  end
  if like and like.preprocessing.extension == files.extension(path) then
    -- A short file may not show what was guessed from the other.
    inherited.text, inherited.target = like.preprocessing.text, like.preprocessing.target
  end
  own.like = nil
  local options = option.resolve(OWNER, SCHEMA, tables.merge(inherited, own))
  if options.classes and options.task == "regression" then
    errors.fail("%s: a regression has no classes", OWNER)
  end
  return options
end

---@param path string
---@param reading table
---@return etude.TextColumns
---@return { text: integer, pair?: integer, target: integer } places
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
  return columns, places
end

---@param path string
---@param reading table
---@param writer etude.TokenWriter
---@return table notes
local function write(path, reading, writer)
  local columns <close>, places = open(path, reading)
  local reader, is_missing, unlabelled = labels.Reader(reading), { [""] = true }, 0
  for _, cell in ipairs(reading.missing) do
    is_missing[tostring(cell)] = true
  end
  for cells, line in columns:rows(places) do
    local cell = cells.target:match("^%s*(.*%S)") or ""
    if is_missing[cell] then
      unlabelled = unlabelled + 1
    else
      local label, problem = reader:read(cell)
      if not label then
        errors.fail("%s: line %d: the label '%s' %s", path, line, cell:sub(1, 60), problem)
      end
      writer:add_labelled(cells.text, cells.pair, reading.max_length, label --[[@as number]])
    end
  end
  return { labels = reader.names, unlabelled = unlabelled }
end

---How to find the text in files to predict from.
---@param path string
---@param reading table
---@return table
local function describe(path, reading)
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

---@param path string
---@param given table
function LabelledText:init(path, given)
  option.check(OWNER, "the path", option.string({ required = true }), path)
  local options, reading = resolve(path, given), {}
  for name in pairs(READING) do
    reading[name] = options[name]
  end
  reading.is_json = options.format == "jsonl" or not options.format and files.is_json(path)
  local hint = options.target or options.text or "label"
  reading.known_column = type(hint) == "string" and hint or nil

  local file, notes = cache.open({
    paths = { path },
    tokenizer = options.tokenizer,
    folder = options.cache,
    settings = reading,
    write = function(writer)
      return write(path, reading, writer)
    end,
  })
  local count = file:facts().documents
  if count == 0 then
    errors.fail("%s has no row with a label", path)
  elseif notes.unlabelled > 0 then
    errors.warn("%s: %d of its rows have no label, and are left out", path, notes.unlabelled)
  end

  self.task, self.tokenizer = options.task or "classification", options.tokenizer
  self.preprocessing = describe(path, reading)
  self._file, self._path, self._labels, self._options = file, path, notes.labels, options
  self._plan = {
    task = self.task,
    length = options.max_length,
    first = 0,
    count = count,
    group_by_length = options.group_by_length,
  }
  if self.task == "regression" then
    self:_use()
  else
    self:set_classes(options.classes or labels.sorted(notes.labels))
  end
end

---Numbers the labels by their places among these names.
---@param classes string[]
function LabelledText:set_classes(classes)
  classes = option.check("set_classes", "the classes", CLASSES, classes or false)
  self:_use({ classes = labels.match(self._path, self._labels, classes) })
  self.classes = classes
end

return LabelledText
