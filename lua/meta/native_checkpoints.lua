---@meta
---The bindings in lua/bindings/safetensors.c, checkpoint_json.c and checkpoint_folder.c.

---@class etude.native
local native = {}

---@class etude.StoredTensor
---@field name string
---@field dtype string Etude's name for it, or else the file's.
---@field shape integer[]
---@field bytes integer

---An open file, whose header agrees with itself and with the file's size. It can be closed.
---@class etude.Safetensors
local Safetensors = {}

---@return boolean? sealed Whether there was a checksum to verify, or nil if it does not match.
---@return string? damage
function Safetensors:verify() end

---@return table<string, string>
function Safetensors:metadata() end

---@return etude.StoredTensor[]
function Safetensors:entries() end

---@param number integer Its place among the entries.
---@return etude.Tensor
function Safetensors:read(number) end

---A whole file in host memory.
---@class etude.Snapshot
local Snapshot = {}

---Starts writing, and gives up the memory.
---@param path string
---@param timeout number Seconds from now, after which nothing waits for the write.
---@return etude.Writer
function Snapshot:write(path, timeout) end

function Snapshot:close() end

---@class etude.Writer
local Writer = {}

---@return boolean Whether `finish` would return at once.
function Writer:is_settled() end

---Waits.
---@return string? failure
function Writer:finish() end

---@class etude.FileLock
local FileLock = {}

function FileLock:close() end

---@class etude.NamedTensor
---@field name string
---@field tensor etude.Tensor
---@field allowed? "any"|"finite"|"mask" Its values. A mask may also hold minus infinity.

---Wrong contents are returned as damage; any other failure is raised.
---@param path string
---@return etude.Safetensors?
---@return string? damage
function native.open_safetensors(path) end

---@param path string For messages.
---@param tensors etude.NamedTensor[]
---@param metadata string[] Keys and values in turn. With any, the file gets a checksum.
---@return etude.Snapshot
function native.snapshot_tensors(path, tensors, metadata) end

---@param value table Lists, tables with string keys, UTF-8 without NUL, finite numbers, booleans.
---@return string
function native.write_checkpoint_json(value) end

---@param text string
---@return any value
---@return string? problem Completes "the text ...".
function native.parse_checkpoint_json(text) end

---Without . and .., so that a walk never leaves the folder.
---@param path string
---@return table<string, "file"|"folder"|"link"|"other">
function native.folder_entries(path) end

---Makes missing folders, and raises unless a file can be made at `path`.
---@param path string
---@param folder string The one that `path` is in.
---@return string folder Its one true name.
function native.prepare_lock(path, folder) end

---@param path string
---@return etude.FileLock? lock Nothing if another holds it.
---@return string? problem Why the lock keeps nobody out, on a file system that has no locks.
function native.lock_file(path) end

---@param path string
---@param target string
---@return string? failure
function native.replace_link(path, target) end
