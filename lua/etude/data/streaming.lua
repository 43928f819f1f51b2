---data.Streaming: MDS data sets, fetched from their stores as the plan of an epoch needs them.
local Chain = require("etude.data.chain")
local Store = require("etude.store")
local address = require("etude.store.address")
local amounts = require("etude.data.amounts")
local batches = require("etude.data.streaming.batches")
local class = require("etude.class")
local datasets = require("etude.data.dataset")
local digest = require("etude.data.text.cache").digest
local errors = require("etude.errors")
local fields = require("etude.data.streaming.fields")
local loaders = require("etude.trainer.loaders")
local native = require("etude.native")
local option = require("etude.option")
local published = require("etude.data.published")
local room = require("etude.data.streaming.room")
local streams = require("etude.data.streaming.streams")
local tables = require("etude.tables")

local OWNER = "data.Streaming"

local SCHEMA = {
  remote = Store.option({ doc = "Where the data set is." }),
  streams = option.list_of(option.table(), { doc = "Several data sets, in place of the remote." }),
  split = option.string({ doc = "A folder below the remote." }),
  columns = option.table({
    doc = "Those to read, as { 'text' }, or renamed, as { input = 'image' }.",
  }),
  cache = option.custom("a folder", function(value)
    if type(value) == "string" and value:find("^[^\0]+$") and not address.is_remote(value) then
      return (address.as_path(value):gsub("^~%f[/]", { ["~"] = os.getenv("HOME") }))
    end
  end, { doc = "For shards; by default etude/shards in XDG_CACHE_HOME or ~/.cache." }),
  cache_limit = amounts.bytes({ doc = "The most that the cache holds, in powers of 1024." }),
  epoch_size = amounts.count({ doc = "By default all." }),
  sampling_method = option.choice({
    choices = { "balanced", "fixed" },
    default = "balanced",
    doc = "With fixed, each epoch has the same samples.",
  }),
  lanes = option.integer({ default = 16, min = 1, max = 1 << 16, doc = "Of the shuffle." }),
  window = option.integer({
    default = 8,
    min = 1,
    max = 1 << 22,
    doc = "The shards that a lane shuffles together.",
  }),
  shards_ahead = option.integer({ min = 0, doc = "To fetch beyond those in use." }),
  download_threads = option.integer({
    default = 8,
    min = 1,
    max = 256,
    doc = "Each holds a shard in memory, packed and unpacked.",
  }),
  download_retry = Store.OPTIONS.retries,
  download_timeout = option.number({ above = 0, doc = "The store's timeout." }),
  validate_hash = option.custom(
    "true, false or the name of a hash, such as 'sha1'",
    function(value)
      if type(value) == "boolean" or native.checksum_kinds()[value] ~= nil then
        return value
      end
    end,
    { default = true, doc = "True checks the quickest hash that the index has." }
  ),
  transform = option.any({ doc = "For the field input, as for ImageFolder." }),
  channels = Chain.CHANNELS,
  ignore_index = option.integer({ min = 0, max = 65535, doc = "This value in masks becomes -1." }),
}

---@class etude.Streaming: etude.Dataset
---@field fingerprint string Stands for its samples and their order.
---@field classes? string[] The names, if the index has them.
---@field preprocessing? table Its transform as plain data, or else what the index has.
---@field metadata table What the first stream's index holds under that key.
---@field private _options table
---@field private _streams etude.Stream[]
---@field private _fields etude.StreamField[]
---@field private _room integer[]
---@field private _size integer
---@field private _chain? etude.Chain
---@field private _has_masks boolean
---@field private _set etude.StreamSet
---@field private _lookup? etude.StreamLookup
---@field private _extension? { steps: any, dataset: etude.Streaming }
---@overload fun(options: table): etude.Streaming
local Streaming = class.new("Streaming")

---@param stream etude.Stream
---@return table
local function metadata_of(stream)
  return stream.facts.metadata and native.parse_checkpoint_json(stream.facts.metadata) or {}
end

---@param list etude.Stream[]
---@return string[]? classes
local function common_classes(list)
  local common
  for _, stream in ipairs(list) do
    local own = datasets.CLASSES.accept(metadata_of(stream).classes)
    if own and common and digest(own) ~= digest(common) then
      errors.fail(
        "%s: %s has other classes than the streams before it",
        OWNER,
        stream.store.address
      )
    end
    common = common or own
  end
  return common
end

---All that decides what stands at a position, besides the seed and the loader's options.
---@param list etude.Stream[]
---@param chosen etude.StreamField[]
---@param options table
---@return string
local function fingerprint_of(list, chosen, options)
  local parts = { lanes = options.lanes, window = options.window, method = options.sampling_method }
  for number, stream in ipairs(list) do
    parts["stream " .. number] = { stream.facts.digest, stream.samples }
  end
  for _, field in ipairs(chosen) do
    parts["field " .. field.name] = field.column
  end
  return loaders.STREAM_MARK .. digest(parts)
end

---@private
---@param chain? etude.Chain
function Streaming:_use(chain)
  local settings = tables.merge(self._options)
  settings.draws_anew = settings.sampling_method == "balanced"
  self.preprocessing = type(self.metadata.preprocessing) == "table" and self.metadata.preprocessing
    or nil
  if chain then
    settings.image_field, settings.mask_field = fields.images(self._fields)
    settings.channels, self.preprocessing = chain.channels, chain:describe()
  end
  self._chain, self._has_masks = chain, settings.mask_field ~= nil
  self._set =
    native.open_stream_set(self._streams, self._fields, chain and chain.head or {}, settings)
  self._lookup, self._extension = nil, nil
end

---@param given table
function Streaming:init(given)
  if type(given) == "table" and given["local"] then
    errors.fail(
      "%s has no option local; the cache is cache, and data on this disk is a remote",
      OWNER
    )
  elseif type(given) == "table" and given.shuffle ~= nil then
    errors.fail("%s: shuffle is an option of the Loader", OWNER)
  end
  local options = option.resolve(OWNER, SCHEMA, given)
  if not options.transform and (options.channels or options.ignore_index) then
    errors.fail("%s: channels and ignore_index need a transform, which may be {}", OWNER)
  end
  local list = streams.open(options)
  self._options, self._streams, self._size = options, list, 0
  self._fields, self._room = fields.choose(list, options.columns), room.measure(list)
  room.check(self._room, options, false)
  if #self._room > 0 then
    options.cache = options.cache or published.default_cache() .. "/shards"
    streams.check_cache(list, options.cache)
  end
  for _, stream in ipairs(list) do
    self._size, stream.options = self._size + stream.samples, nil
  end
  options.remote, options.streams = nil, nil -- an address may hold a secret
  self.metadata, self.classes = metadata_of(list[1]), common_classes(list)
  self.fingerprint = fingerprint_of(list, self._fields, options)
  self:_use(options.transform and Chain(options.transform, options.channels))
end

---@return integer
function Streaming:__len()
  return self._size
end

---Runs what follows the first Lua function of the transform.
---@private
---@param sample table
---@param index integer
---@param draws etude.Cursor|integer
---@return table
function Streaming:_finish(sample, index, draws)
  if self._chain then
    local mask = self._has_masks and sample.target or nil
    sample.input, mask = self._chain:finish(sample.input, mask, index, draws)
    sample.target = mask or sample.target
  end
  return sample
end

---Fetches the sample's shard if need be. A loader does not come this way.
---@param index integer
---@return table<string, any>
function Streaming:get(index)
  index = datasets.check_index(index, self._size)
  local key = self._chain and self._chain.is_random and native.random_key() or 0
  self._lookup = self._lookup or native.open_stream_lookup(self._set)
  return self:_finish(self._lookup:get(index, key), index, key)
end

---@param loader etude.Loader
function Streaming:_check_loader(loader)
  room.check(self._room, self._options, loader.shuffle)
end

---@param cursor etude.Cursor
---@param loader etude.Loader
---@param change? fun(sample: table): table
---@return function next_batch
---@return nil
---@return etude.StreamReader closing
function Streaming:_mapped_batches(cursor, loader, change)
  self:_check_loader(loader)
  if self._lookup then
    self._lookup:close() -- it would keep its shards from being evicted
    self._lookup = nil
  end
  local function finish(sample, index)
    sample = self:_finish(sample, index, cursor)
    if change then
      return change(sample)
    end
    return sample
  end
  local needs_lua = change or self._chain and #self._chain.tail > 0
  return batches(self._set, cursor, loader, needs_lua and finish or nil)
end

Streaming._batches = Streaming._mapped_batches
Streaming.map = datasets.map

---The same samples, with more steps before any function or Normalize.
---@param steps any A transform.
---@return etude.Streaming
function Streaming:with_steps(steps)
  if not self._chain then
    errors.fail("%s needs the option transform, which may be {}, for a method to add to it", OWNER)
  elseif not (self._extension and self._extension.steps == steps) then
    local extended = setmetatable(tables.merge(self), Streaming)
    extended:_use(self._chain:extended(steps))
    self._extension = { steps = steps, dataset = extended }
  end
  return self._extension.dataset
end

return Streaming
