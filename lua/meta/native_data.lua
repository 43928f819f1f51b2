---@meta
---The bindings in lua/bindings/data.c and data_source.c.

---@class etude.native
local native = {}

---From now on, each path that a binding takes is replaced by what `follow` gives for it.
---@param follow fun(path: string): string It must keep any new string alive.
function native.follow_paths(follow) end

---A place in an epoch, under the seed that was set when it was made.
---@class etude.Cursor
local Cursor = {}

---Moves past one batch. At the end it returns nothing.
---@return integer[]? indices Of its samples, from 1.
---@return integer[] keys One for each sample's random draws.
function Cursor:next_samples() end

---@param columns any[] Each field's name and then its tensor.
---@return etude.Cursor self
function Cursor:bind_tensors(columns) end

---A data set that the engine reads.
---@class etude.Source
---@operator len: integer
local Source = {}

---A field of rank 0 comes as a plain value.
---@param index integer From 1.
---@return table<string, etude.Tensor|number|boolean>
function Source:get(index) end

---@param cursor etude.Cursor
---@param threads integer
---@param timeout number In seconds.
---@return etude.Prefetcher
function Source:prefetch(cursor, threads, timeout) end

---Closing it joins its threads.
---@class etude.Prefetcher
local Prefetcher = {}

---@return table<string, etude.Tensor>? batch
function Prefetcher:next() end

---@param samples integer
---@param batch_size integer
---@param shuffle boolean
---@param drop_last boolean
---@param epoch integer From 0.
---@param first_batch integer From 0.
---@param divided? boolean Read only this rank's share of each batch.
---@return etude.Cursor
function native.new_cursor(samples, batch_size, shuffle, drop_last, epoch, first_batch, divided) end

---Copies the next batch out of the tensors that are bound to the cursor.
---@param cursor etude.Cursor
---@return table<string, etude.Tensor>? batch
function native.next_tensor_batch(cursor) end

---@param images_path string
---@param labels_path string
---@return etude.Source
function native.open_idx(images_path, labels_path) end

---`path` appears whole and checked, or stays as it was.
---@param url string
---@param path string
---@param sha256 string
---@param max_bytes integer
---@param timeout number In seconds.
function native.download(url, path, sha256, max_bytes, timeout) end
