---@meta etude.native
---The bindings that only Etude's own Lua uses. Other files here add those of their areas.

---@class etude.native
---@field functions etude.Functions What the module `etude` starts from.
---@field methods table<string, function> The methods of tensors.
local native = {}

---Raises an error that names the user's line and layer.
---@param message string
function native.fail(message) end

---Wraps a function in a C one, so that the caller's line stays on the stack in a tail call.
---@generic F: function
---@param wrapped F
---@return F
function native.keeping_caller(wrapped) end

---Runs a module's hooks and `forward`. The outermost such call is a scope.
---@param module etude.Module
---@param ... any
---@return any ...
function native.call_module(module, ...) end

---A table key that is the same for all the handles of one tensor.
---@param tensor etude.Tensor
---@return lightuserdata
function native.identity(tensor) end

---@param value any
---@return boolean
function native.is_trainable_leaf(value) end

---The compiled-in modules whose names start with `prefix`, without it.
---@param prefix string
---@return string[]
function native.list_modules(prefix) end

---How many labels are not `ignored`. One out of range is a late error that names `owner`.
---@param labels etude.Tensor
---@param classes integer
---@param ignored integer
---@param owner string
---@return etude.Tensor
function native.count_labels(labels, classes, ignored, owner) end

---@param seed integer
function native.set_seed(seed) end

---@return integer
function native.get_seed() end

---The next key at the present place of the run.
---@return integer
function native.random_key() end

---@param ... integer|string
---@return integer
function native.hash(...) end

---Calls `body` with its random draws keyed by `key` and the seed alone.
---@param key integer
---@param body function
---@param ... any
---@return any ...
function native.with_random_place(key, body, ...) end

return native
