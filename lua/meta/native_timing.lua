---@meta
---The bindings in lua/bindings/timing.c.

---@class etude.native
local native = {}

---One launch: an operator, or a fused group. Its times are those of etude.now().
---@class etude.Launch
---@field operators string[]
---@field start number
---@field finish number
---@field result? string The type and shape of what it made.

---@param on boolean
function native.time_launches(on) end

---Hands over the launches that were timed since the last call.
---@return etude.Launch[]
---@return integer dropped How many more there were than fit.
function native.take_launches() end
