---`etude convert`: writes files of images, tables or text as an MDS data set.
local engine = require("etude.cli.engine")
local failure = require("etude.cli.failure")
local units = require("etude.cli.units")

local convert = { summary = "Write images, IDX files, a table or text as a streaming data set." }

local TERMINAL_SECONDS, LOG_SECONDS = 0.1, 10

---@class etude.cli.Conversion
---@field columns table<string, string>
---@field metadata? table
---@field total? integer Samples, if that is known.
---@field run fun(write: fun(sample: table))

---@type table<string, { sources: string[], module: string, flags: string[] }>
local KINDS = {
  images = { sources = { "FOLDER" }, module = "images", flags = { "shuffle", "skip_bad", "like" } },
  pairs = {
    sources = { "IMAGES", "MASKS" },
    module = "images",
    flags = { "shuffle", "skip_bad", "mask_suffix" },
  },
  idx = { sources = { "IMAGES", "LABELS" }, module = "rows", flags = { "shuffle" } },
  table = {
    sources = { "FILE" },
    module = "rows",
    flags = {
      "shuffle",
      "target",
      "like",
      "ignore",
      "task",
      "encoding",
      "delimiter",
      "decimal",
      "missing",
      "categorical",
    },
  },
  text = {
    sources = {},
    module = "text",
    flags = { "tokenizer", "length", "documents", "field", "encoding" },
  },
}

---@param parser table
function convert.declare(parser)
  parser
    :argument(
      "kind",
      "images FOLDER, pairs IMAGES MASKS, idx IMAGES LABELS, table FILE, or text PATH..."
    )
    :choices({ "images", "pairs", "idx", "table", "text" })
  parser:argument("sources", "What to read."):argname("SOURCE"):args("+")
  parser:option("-o --out", "The folder or the s3:// address to write."):argname("OUT"):count(1)
  parser:option("--compression", "zstd, gz, bz2, br or snappy, perhaps with :LEVEL."):argname("C")
  parser:option("--hashes", "Separated by commas, or none. Default: xxh64."):argname("H")
  parser:option("--shard-size", "The most in a shard, before compression.", "64mb"):argname("SIZE")
  parser:flag("--overwrite", "Replace a data set that is there.")
  parser:flag("--shuffle", "Write the samples in a fixed random order; not for text.")
  parser:flag("--skip-bad", "Leave out images that cannot be read, with a warning.")
  parser:option("--mask-suffix", "What a mask's name adds to its image's."):argname("S")
  parser:option("--like", "A converted set whose classes or encoding to take."):argname("SET")
  parser:option("--target", "The table's column to predict."):argname("COLUMN")
  parser:option("--ignore", "Its columns to leave out, separated by commas."):argname("COLUMNS")
  parser
    :option("--task", "If the target leaves it in doubt.")
    :choices({ "classification", "regression" })
  parser:option("--categorical", "Its columns of categories, likewise."):argname("COLUMNS")
  parser:option("--missing", "What its cells hold for no value, likewise."):argname("TEXTS")
  parser:option("--delimiter", "What separates its cells, or tab."):argname("MARK")
  parser:option("--decimal", "Its decimal mark."):argname("MARK")
  parser:option("--encoding", "Of a table or a text, such as windows-1252."):argname("NAME")
  parser:option("--tokenizer", "A folder, a tokenizer.json, a model's name, or bytes."):argname("T")
  parser
    :option("--length", "Tokens in a sample.")
    :argname("N")
    :convert(engine.whole_number("--length", 1))
  parser
    :option("--documents", "What a document is in a text file.")
    :choices({ "file", "paragraph", "line" })
  parser:option("--field", "The field of JSON Lines that holds the text."):argname("NAME")
  parser
    :option("--threads", "Threads that tokenize. Default: ETUDE_THREADS, or one for each core.")
    :argname("N")
    :convert(engine.whole_number("--threads", 1))
end

---@param options table
local function check_usage(options)
  local own, is_allowed = KINDS[options.kind], {}
  if #own.sources > 0 and #options.sources ~= #own.sources then
    failure.usage(
      ("write: etude convert %s %s -o OUT"):format(options.kind, table.concat(own.sources, " "))
    )
  end
  for _, flag in ipairs(own.flags) do
    is_allowed[flag] = true
  end
  for _, kind in pairs(KINDS) do
    for _, flag in ipairs(kind.flags) do
      if options[flag] and not is_allowed[flag] then
        failure.usage(("--%s is not for %s"):format(flag:gsub("_", "-"), options.kind))
      end
    end
  end

  local address = require("etude.store.address")
  for _, source in ipairs(options.sources) do
    if address.is_remote(source) then
      failure.usage(("a source must be on this machine, but is %s"):format(address.shown(source)))
    elseif
      not address.is_remote(options.out) and address.is_within(address.as_path(options.out), source)
    then
      failure.usage(
        ("%s is within the source %s, which is never written to"):format(options.out, source)
      )
    end
  end
end

---@param text? string
---@return string[]?
local function split_commas(text)
  local words = {}
  for word in (text ~= "none" and text or ""):gmatch("[^,]+") do
    words[#words + 1] = word
  end
  return text and words
end

---@param total? integer
---@param columns? integer Of the terminal.
---@return { update: fun(done: integer) } meter Close it to clear its line.
local function new_meter(total, columns)
  local clock, pause = require("etude").now, columns and TERMINAL_SECONDS or LOG_SECONDS
  local due = clock() + pause
  local function update(done)
    if clock() >= due then
      due = clock() + pause
      local line = ("converted %s%s samples"):format(
        units.count(done),
        total and " of " .. units.count(total) or ""
      )
      io.stderr:write(columns and "\r" .. line or line .. "\n")
    end
  end
  local function clear()
    io.stderr:write(columns and "\r\27[K" or "")
  end
  return setmetatable({ update = update }, { __close = clear })
end

---@param options table
---@param host etude.cli.Host
function convert.execute(options, host)
  local data = engine.start(options).data
  check_usage(options)
  for _, name in ipairs({ "ignore", "categorical", "missing" }) do
    options[name] = split_commas(options[name])
  end
  local like = options.like and data.Streaming({ remote = options.like }).metadata
  local converters = require("etude.cli.convert." .. KINDS[options.kind].module)
  local conversion = converters[options.kind](options, like) --[[@as etude.cli.Conversion]]
  local writer = data.MDSWriter({
    out = options.out,
    columns = conversion.columns,
    metadata = conversion.metadata,
    compression = options.compression ~= "none" and options.compression or nil,
    hashes = split_commas(options.hashes),
    size_limit = options.shard_size,
    overwrite = options.overwrite,
  })
  do
    local meter <close> = new_meter(conversion.total, host.terminal_columns())
    local _ <close> = writer
    conversion.run(function(sample)
      writer:write(sample)
      meter.update(writer.samples)
    end)
  end
  local shown = require("etude.store.address").shown(options.out)
  print(
    ("%s: %s samples in %d shard%s"):format(
      shown,
      units.count(writer.samples),
      #writer.shards,
      #writer.shards == 1 and "" or "s"
    )
  )
end

return convert
