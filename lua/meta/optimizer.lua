---@meta
---The bindings in lua/bindings/optimizer.c.

---@class etude.native
local native = {}

---The engine's half of an optimizer. Groups and positions count from 1.
---@class etude.NativeOptimizer
local NativeOptimizer = {}

---@param group integer
---@param settings table Those that are missing become 0 or false.
function NativeOptimizer:configure(group, settings) end

---@param entries any[][] Each holds a name for messages, a tensor, a group, and whether the
---caller updates it, so that a step only checks its gradient.
function NativeOptimizer:bind(entries) end

function NativeOptimizer:zero_grad() end

function NativeOptimizer:step() end

---@param position integer
---@return table<string, etude.Tensor>
function NativeOptimizer:state(position) end

---The tensors themselves become the state.
---@param position integer
---@param state table<string, etude.Tensor>
function NativeOptimizer:set_state(position, state) end

---@return string[]
function NativeOptimizer:moment_names() end

---@param rule string
---@param groups integer
---@return etude.NativeOptimizer
function native.optimizer(rule, groups) end
