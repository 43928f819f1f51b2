---data.LabelledText: texts, or pairs of them, with a class or a score each.
local cache = require("etude.data.text.cache")
local class = require("etude.class")
local csv = require("etude.data.csv")
local datasets = require("etude.data.dataset")
local errors = require("etude.errors")
local files = require("etude.data.text.files")
local labelled_file = require("etude.data.text.labelled_file")
local labels = require("etude.data.text.labels")
local option = require("etude.option")
local tables = require("etude.tables")
local token_rows = require("etude.data.text.token_rows")

local OWNER = "data.LabelledText"

---The options that decide what goes into the token file.
local READING = tables.merge(csv.OPTIONS, {
  format = option.choice({ choices = { "table", "jsonl" }, doc = "By default the file's ending." }),
  text = csv.column("By default text or sentence, or the only other column."),
  pair = csv.column("A second text."),
  target = csv.column("By default label, target or class, or of two the more repetitive."),
  task = option.choice({
    choices = { "classification", "regression" },
    doc = "A regression's target is one float, not scaled.",
  }),
  max_length = option.integer({
    default = 128,
    min = 2,
    max = token_rows.MAX_LENGTH,
    doc = "Tokens in a row, with [CLS] and [SEP].",
  }),
  max_classes = option.integer({
    default = 1000,
    min = 1,
    max = 1 << 20,
    doc = "More are refused as a wrong column.",
  }),
  missing = option.list({ default = csv.MISSING, doc = "The cells that mean no label." }),
  decimal = option.choice({ choices = { ".", "," }, doc = "The decimal mark of scores." }),
})

local SCHEMA = tables.merge(token_rows.OPTIONS, READING, { classes = datasets.CLASSES })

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
---@field task "classification"|"regression" As given.
---@field classes? string[] The names, from label 0.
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
      return labelled_file.write(path, reading, writer)
    end,
  })
  local count = file:facts().documents
  labelled_file.report(path, notes, count)

  self.task, self.tokenizer = options.task or "classification", options.tokenizer
  self.preprocessing = labelled_file.describe(path, reading)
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
  classes = option.check("set_classes", "the classes", datasets.CLASSES, classes or false)
  self:_use({ classes = labels.match(self._path, self._labels, classes) })
  self.classes = classes
end

return LabelledText
