---Converts text to rows of token ids, which run on across documents.
local csv = require("etude.data.csv")
local disk = require("etude.disk")
local documents = require("etude.data.text.documents")
local etude = require("etude")
local failure = require("etude.cli.failure")
local files = require("etude.data.text.files")
local native = require("etude.native")
local option = require("etude.option")

local converters = {}

local OWNER = "etude convert"

---@param name string
---@return etude.Tokenizer
local function tokenizer_named(name)
  if disk.is_file(name) then
    return etude.Tokenizer.from_file(name)
  end
  return name == "bytes" and etude.Tokenizer.bytes() or etude.Tokenizer.from_pretrained(name)
end

---@class etude.cli.RowSink: etude.DocumentSink
---@field rest string The ids that fill no row yet.
---@field rows integer
---@field take fun(self: etude.cli.RowSink, ids: string)

---@param packer etude.TokenPacker
---@param row_bytes integer
---@param write fun(sample: table)
---@return etude.cli.RowSink
local function new_sink(packer, row_bytes, write)
  local sink = { rest = "", rows = 0 }
  function sink:take(ids)
    if ids ~= "" then
      ids = self.rest .. ids
      for last = row_bytes, #ids, row_bytes do
        write({ tokens = ids:sub(last - row_bytes + 1, last) })
      end
      self.rest, self.rows = ids:sub(#ids - #ids % row_bytes + 1), self.rows + #ids // row_bytes
    end
  end
  function sink:append(text)
    self:take(packer:append(text))
  end
  function sink:end_document()
    self:take(packer:end_document())
  end
  return sink
end

---@param options table
---@return etude.cli.Conversion
function converters.text(options)
  if not (options.tokenizer and options.length) then
    failure.usage("text needs --tokenizer and --length")
  end
  local paths, tokenizer = files.expand(OWNER, options.sources), tokenizer_named(options.tokenizer)
  local reading = documents.settle(OWNER, paths, {
    documents = options.documents or "file",
    text = options.field,
    encoding = options.encoding and option.check(OWNER, "encoding", csv.ENCODING, options.encoding),
  })
  local id_bytes = tokenizer.vocab_size <= 1 << 16 and 2 or 4

  local function run(write)
    local packer <close> =
      native.open_token_packer(tokenizer, tokenizer.eos_id or tokenizer.sep_id, id_bytes)
    local sink = new_sink(packer, options.length * id_bytes, write)
    documents.read(paths, reading, sink)
    sink:take(packer:flush())
    local left = #sink.rest // id_bytes
    if sink.rows == 0 then
      failure.fail(
        ("the text has %d tokens, too few for one sample of %d"):format(left, options.length)
      )
    elseif left > 0 then
      etude.warn("the last %d tokens fill no sample, and are left out", left)
    end
  end
  local encoding = ("ndarray:uint%d:%d"):format(8 * id_bytes, options.length)
  return { columns = { tokens = encoding }, run = run }
end

return converters
