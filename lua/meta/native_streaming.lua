---@meta
---The bindings in lua/bindings/stores.c, errands.c, mds.c, streaming.c, streaming_reader.c and
---token_packer.c.

---@class etude.native
local native = {}

---See etude_store_settings in engine/stores/store.h.
---@class etude.StoreSettings
---@field address string
---@field url? string
---@field login? string
---@field query? string
---@field prefix? string
---@field region? string
---@field access_key? string
---@field secret_key? string
---@field session_token? string

---A file without a name, which goes when this is closed.
---@class etude.Receipt

---A missing object is returned as nil and a message. Any other failure is raised.
---@class etude.NativeStore
local Store = {}

---@param name string
---@param first? integer From 0.
---@param bytes? integer
---@return string?
---@return string? problem
function Store:read(name, first, bytes) end

---@param name string
---@param path string
---@return true?
---@return string? problem
function Store:download(name, path) end

---@param name string
---@param folder string For the file.
---@return etude.Receipt?
---@return string path_or_problem
function Store:borrow(name, folder) end

---@param depth? integer
---@return table<string, integer> bytes
function Store:list(depth) end

---@param kind "folder"|"web"|"bucket"
---@param settings etude.StoreSettings
---@param retries integer
---@param pause number
---@param timeout number
---@return etude.NativeStore
function native.open_store(kind, settings, retries, pause, timeout) end

---With only a name, it removes the object.
---@class etude.ErrandStep
---@field name string
---@field path? string
---@field data? string
---@field snapshot? etude.Snapshot It gives up its memory.

---@class etude.Errand: etude.Writer
local Errand = {}

---@param seconds? number How long to wait for that.
---@return boolean Whether `finish` would return at once.
function Errand:is_settled(seconds) end

---@return string? failure
function Errand:cancel() end

---@param store etude.NativeStore
---@param steps etude.ErrandStep[]
---@param earlier etude.Errand[]
---@param timeout number Seconds from now, after which nothing waits for it.
---@return etude.Errand
function native.start_errand(store, steps, earlier, timeout) end

---@alias etude.MDSSchema { name: string, encoding: string }[]

---@class etude.MDSFacts
---@field version integer
---@field samples integer
---@field shards integer
---@field digest integer
---@field metadata? string JSON.
---@field schemas etude.MDSSchema[]

---@class etude.MDSShard
---@field samples integer
---@field bytes integer
---@field stored_bytes? integer
---@field compression? string
---@field hashes string[]

---@class etude.MDSIndex
local Index = {}

---@return etude.MDSFacts
function Index:facts() end

---@param number integer
---@return etude.MDSShard
function Index:shard(number) end

---@param number integer
---@return string? fault
function Index:verify(number) end

---@param store etude.NativeStore
---@return etude.MDSIndex
function native.load_mds_index(store) end

---Raises for an unknown encoding.
---@param encoding string
---@return integer? bytes Nothing if they vary.
function native.mds_cell_bytes(encoding) end

---@param data string
---@param compression string
---@return string
function native.compress(data, compression) end

---@param data string
---@param hash string
---@return string hexadecimal
function native.checksum(data, hash) end

---@return table<string, boolean> is_built By name.
function native.checksum_kinds() end

---@param wide string Of int64.
---@param bytes integer
---@param least integer
---@param most integer
---@return string?
---@return integer? misfit
function native.narrow_integers(wide, bytes, least, most) end

---@class etude.StreamSet

---@param streams etude.Stream[]
---@param fields etude.StreamField[]
---@param steps etude.NativeStep[]
---@param settings table The options of data.Streaming, with draws_anew, image_field and mask_field.
---@return etude.StreamSet
function native.open_stream_set(streams, fields, steps, settings) end

---@class etude.StreamLookup
local Lookup = {}

---@param index integer
---@param key integer For the transform's draws.
---@return table<string, any>
function Lookup:get(index, key) end

function Lookup:close() end

---@param set etude.StreamSet
---@return etude.StreamLookup
function native.open_stream_lookup(set) end

---Closing it joins its threads.
---@class etude.StreamReader
local Reader = {}

---@param seconds number
---@return boolean Whether `next` would return at once.
function Reader:wait(seconds) end

---Of the shards that the batches under way draw on.
---@return integer arrived_bytes
---@return integer bytes
---@return integer shards
---@return string? awaited
function Reader:progress() end

---Moves on to the next batch, which the other methods then tell of.
---@return true? has_batch
function Reader:next() end

---@return table<string, etude.Tensor>? batch Nothing unless all fields have been stacked.
function Reader:stacked() end

---@return integer[] indices
---@return integer[] keys
function Reader:next_samples() end

---@param row integer
---@return table<string, any>
function Reader:sample(row) end

---@param set etude.StreamSet
---@param cursor etude.Cursor
---@param threads integer
---@param timeout number
---@return etude.StreamReader
function native.open_stream_reader(set, cursor, threads, timeout) end

---Each method returns the ids that have become ready, as little-endian bytes.
---@class etude.TokenPacker
local Packer = {}

---@param text string
---@return string ids
function Packer:append(text) end

---@return string ids
function Packer:end_document() end

---@return string ids
function Packer:flush() end

---It has as many threads as the engine.
---@param tokenizer etude.Tokenizer
---@param end_id? integer
---@param id_bytes integer 2 or 4.
---@return etude.TokenPacker
function native.open_token_packer(tokenizer, end_id, id_bytes) end
