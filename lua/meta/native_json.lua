---@meta
---The bindings in lua/bindings/json.c and whole_file.c.

---@class etude.native
local native = {}

---Objects and arrays become tables, and null a light userdata. A repeated key is refused.
---@param text string
---@return any value
---@return string? problem
function native.decode_json(text) end

---Makes missing folders. `path` appears whole, or stays as it was.
---@param path string
---@param contents string
function native.write_whole_file(path, contents) end
