---@meta
---The bindings in lua/bindings/json.c and whole_file.c.

---@class etude.native
local native = {}

---Objects and arrays become tables, and null a light userdata. A repeated key is refused.
---@param text string
---@param most_values? integer 2^23 by default.
---@return any value
---@return string? problem
function native.decode_json(text, most_values) end

---Makes missing folders. `path` appears whole, or stays as it was.
---@param path string
---@param contents string|string[] Whole, or in pieces.
function native.write_whole_file(path, contents) end

---Makes missing folders, and raises unless a file can be made at `path`.
---@param path string
function native.check_writable(path) end

---@param path string
---@return string? real Absolute and without links; nil if nothing is there.
function native.real_path(path) end
