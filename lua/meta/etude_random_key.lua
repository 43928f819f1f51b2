---@meta
---Draws that repeat.

---@class etude.Functions
local functions = {}

---Calls `body` with its random draws decided by `key` and the seed alone. Other draws are left as
---they would be without the call.
---@param key integer
---@param body function
---@param ... any
---@return any ...
function functions.with_random_key(key, body, ...) end
