---data.MDSWriter: writes samples as an MDS data set of version 2. The index goes last, so what a
---failure leaves is never taken for a data set.
local Store = require("etude.store")
local amounts = require("etude.data.amounts")
local class = require("etude.class")
local encoders = require("etude.data.mds.encoders")
local errors = require("etude.errors")
local json = require("etude.data.mds.json")
local native = require("etude.native")
local option = require("etude.option")
local tables = require("etude.tables")

local OWNER, INDEX = "MDSWriter", "index.json"
local WORD_BYTES, LARGEST_SHARD_BYTES = 4, (1 << 32) - 1

local SCHEMA = {
  out = Store.option({ required = true, doc = "Where to write." }),
  columns = option.table({ required = true, doc = "The encoding of each, by name." }),
  compression = option.string({ doc = "Such as 'zstd' or 'gz:6'." }),
  hashes = option.strings({ doc = "By default xxh64, if the build has it." }),
  size_limit = amounts.bytes({
    default = 1 << 26,
    doc = "Of a shard, before compression. A larger sample gets its own.",
  }),
  metadata = option.table({ doc = "Plain data, which comes back as dataset.metadata." }),
  overwrite = option.boolean({ default = false, doc = "Replace a data set that is there." }),
}

---@class etude.MDSColumn
---@field name string
---@field encode etude.CellEncoder
---@field bytes? integer

---@class etude.MDSWriter: etude.Object
---@field samples integer How many it has taken.
---@field shards table[] The index's entries so far.
---@field private _store etude.Store
---@field private _options table
---@field private _columns etude.MDSColumn[]
---@field private _config table What all entries have in common.
---@field private _config_text string
---@field private _waiting? string[] The samples of the open shard; nil once it is finished.
---@field private _bytes integer Of that shard.
---@field private _upload? etude.Errand
---@overload fun(options: table): etude.MDSWriter
local Writer = class.new(OWNER)

---@param given? string[]
---@return string[]
local function checked_hashes(given)
  local kinds, chosen = native.checksum_kinds(), {}
  for _, name in ipairs(given or kinds.xxh64 and { "xxh64" } or {}) do
    if kinds[name] == nil then
      errors.unknown("MDS", "hash", name, tables.sorted_keys(kinds))
    end
    chosen[name] = native.checksum("", name) -- which refuses one that the build lacks
  end
  return assert(native.log_names(chosen))
end

---@private
---@param options table
function Writer:_describe(options)
  local names = native.log_names(options.columns)
  if not names or #names == 0 then
    errors.fail("%s: columns gives each an encoding, as in { image = 'pil', label = 'int' }", OWNER)
  end
  local encodings, sizes = {}, {}
  self._columns = {}
  for index, name in ipairs(names or {}) do
    encodings[index] = option.check(OWNER, "an encoding", option.string(), options.columns[name])
    local encode, bytes = encoders.named(encodings[index])
    self._columns[index] = { name = name, encode = encode, bytes = bytes }
    sizes[index] = bytes or json.null
  end
  self._config = {
    column_encodings = encodings,
    column_names = names,
    column_sizes = sizes,
    compression = options.compression or json.null,
    format = "mds",
    hashes = checked_hashes(options.hashes),
    size_limit = options.size_limit,
    version = 2,
  }
  self._config_text = json.encode(self._config)
end

---@private
function Writer:_begin_shard()
  self._waiting, self._bytes = {}, 2 * WORD_BYTES + #self._config_text
end

---@param given table
function Writer:init(given)
  local options = option.resolve(OWNER, SCHEMA, given)
  if options.size_limit > LARGEST_SHARD_BYTES then
    errors.fail("%s: size_limit must be below 4 GiB", OWNER)
  elseif options.compression then
    native.compress("", options.compression) -- which refuses a wrong name before any work is done
  end
  json.encode(options.metadata or {})
  self:_describe(options)
  self._options, self._store = options, Store.of(options.out)
  self._store:_refuse_web("take a data set")

  if not options.overwrite and self._store:read(INDEX, { bytes = 1 }) then
    errors.fail("%s holds a data set already; to replace it, set overwrite", self._store.address)
  end
  self.samples, self.shards = 0, {}
  self:_begin_shard()
end

---@private
---@param name string
---@param contents string
---@return table
function Writer:_file_entry(name, contents)
  local hashes = json.object()
  for _, kind in ipairs(self._config.hashes) do
    hashes[kind] = native.checksum(contents, kind)
  end
  return { basename = name, bytes = #contents, hashes = hashes }
end

---@private
function Writer:_finish_upload()
  local failure = self._upload and self._upload:finish()
  if failure then
    self._waiting = nil
    errors.fail("%s", failure)
  end
end

---A shard is sent while the next is gathered.
---@private
function Writer:_end_shard()
  local samples = assert(self._waiting)
  local offset = (#samples + 2) * WORD_BYTES + #self._config_text
  local parts = { string.pack("<I4I4", #samples, offset) }
  for index, sample in ipairs(samples) do
    offset = offset + #sample
    parts[index + 1] = string.pack("<I4", offset)
  end
  table.insert(parts, self._config_text)
  local contents = table.concat(table.move(samples, 1, #samples, #parts + 1, parts))

  local name, compression = ("shard.%05d.mds"):format(#self.shards), self._options.compression
  local entry =
    { samples = #samples, raw_data = self:_file_entry(name, contents), zip_data = json.null }
  if compression then
    name, contents =
      name .. "." .. compression:match("^[^:]*"), native.compress(contents, compression)
    entry.zip_data = self:_file_entry(name, contents)
  end
  self:_finish_upload()
  if #self.shards == 0 and self._options.overwrite then
    self._store:remove(INDEX) -- not before, so that bad input seldom costs the old set
  end
  self._upload = self._store:_start({ { name = name, data = contents } })
  table.insert(self.shards, tables.merge(self._config, entry))
  self:_begin_shard()
end

---@private
---@param sample table<string, any>
---@return string
function Writer:_encode(sample)
  local lengths, cells = "", {}
  for index, column in ipairs(self._columns) do
    local encoded, cell = pcall(column.encode, sample[column.name])
    if not encoded then
      local problem = errors.cause(cell)
      errors.fail("%s: sample %d, column '%s': %s", OWNER, self.samples + 1, column.name, problem)
    elseif #cell > LARGEST_SHARD_BYTES - #self._config_text then
      errors.fail("%s: sample %d is past the limit of 4 GiB", OWNER, self.samples + 1)
    end
    cells[index] = cell
    lengths = column.bytes and lengths or lengths .. string.pack("<I4", #cell)
  end
  return lengths .. table.concat(cells)
end

---Fields that are no columns are left out. A sample that is refused leaves the writer as it was.
---@param sample table<string, any>
function Writer:write(sample)
  if not self._waiting then
    errors.fail("%s: it has been finished, or has failed", OWNER)
  elseif type(sample) ~= "table" then
    errors.fail("%s: a sample is a table of columns, not %s", OWNER, errors.describe(sample))
  end
  local encoded = self:_encode(sample)
  if #self._waiting > 0 and self._bytes + WORD_BYTES + #encoded > self._options.size_limit then
    self:_end_shard()
  end
  self._waiting[#self._waiting + 1] = encoded
  self._bytes, self.samples = self._bytes + WORD_BYTES + #encoded, self.samples + 1
end

---Writes the last shard and, once all have arrived, the index.
function Writer:finish()
  if not self._waiting then
    return self:_finish_upload()
  elseif #self._waiting > 0 then
    self:_end_shard()
  end
  self:_finish_upload()
  self._waiting = nil
  local metadata = next(self._options.metadata or {}) and self._options.metadata or nil
  self._store:write(INDEX, json.encode({ shards = self.shards, version = 2, metadata = metadata }))
end

---@param failure any
function Writer:__close(failure)
  if failure == nil then
    self:finish()
  elseif self._upload then
    self._upload:cancel()
  end
end

return Writer
