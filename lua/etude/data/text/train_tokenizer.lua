---data.train_tokenizer: learns BPE from the documents that data.Text would read.
local Tokenizer = require("etude.tokenizer")
local class = require("etude.class")
local documents = require("etude.data.text.documents")
local errors = require("etude.errors")
local files = require("etude.data.text.files")
local native = require("etude.native")
local on_close = require("etude.on_close")
local option = require("etude.option")
local tables = require("etude.tables")

local OWNER = "data.train_tokenizer"

local SCHEMA = tables.merge(documents.OPTIONS, {
  vocab_size = option.integer({ required = true, min = 1, doc = "The most tokens." }),
  special_tokens = option.list({ default = { "<|endoftext|>" }, doc = "They get the first ids." }),
  fraction = option.number({ default = 1, above = 0, max = 1, doc = "The share to learn from." }),
  max_bytes = option.integer({
    default = 64 << 20,
    min = 1,
    doc = "The most to learn from, which it holds in memory.",
  }),
})

---Collects the start of the documents, each on lines of its own.
---@class etude.TextSample: etude.DocumentSink
---@field pieces string[]
---@field room number
---@overload fun(room: number): etude.TextSample
local Sample = class.new("TextSample")

---@param room number In bytes.
function Sample:init(room)
  self.pieces, self.room = {}, room
end

---@param text string
function Sample:append(text)
  table.insert(self.pieces, text)
  self.room = self.room - #text
  self.is_full = self.room <= 0
end

function Sample:end_document()
  self:append("\n")
end

Sample.end_prompt = Sample.end_document

---@param given_paths string|string[]
---@param given table
---@return etude.Tokenizer
local function train_tokenizer(given_paths, given)
  local paths, options = files.expand(OWNER, given_paths), option.resolve(OWNER, SCHEMA, given)
  local sample = Sample(options.max_bytes / options.fraction)
  documents.read(paths, documents.settle(OWNER, paths, options), sample)
  local text = table.concat(sample.pieces)
  local bytes = math.min(options.max_bytes, math.ceil(#text * options.fraction))
  -- A text file cannot hold control characters, but JSON can.
  text = native.mend_utf8(text:sub(1, bytes), false):gsub("[\0-\8\14-\31]", " ")
  if not text:find("%S") then
    errors.fail("%s: there is no text in %s", OWNER, table.concat(paths, ", "))
  end

  local scratch = os.tmpname()
  local _ <close> = on_close(function()
    os.remove(scratch)
  end)
  native.write_whole_file(scratch, text)
  return Tokenizer.train(scratch, {
    vocab_size = options.vocab_size,
    special_tokens = options.special_tokens,
    encoding = "utf-8",
  })
end

return native.keeping_caller(train_tokenizer)
