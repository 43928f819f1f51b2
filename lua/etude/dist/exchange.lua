---What the ranks tell each other. An `occasion` is for messages, and must be the same on all ranks,
---which is how they notice that they are out of step. A single process talks to nobody.
local native = require("etude.native")
local packing = require("etude.dist.packing")

local exchange = {}

---@return boolean
function exchange.is_alone()
  return select(2, native.place()) == 1
end

---@return boolean
function exchange.is_rank_zero()
  return native.place() == 0
end

---@param occasion string
---@param own any
---@return any[] values Rank 0's is the first.
function exchange.gather(occasion, own)
  if exchange.is_alone() then
    return { own }
  end
  local values = {}
  for number, text in ipairs(native.gather_strings(occasion, packing.pack(own))) do
    values[number] = packing.unpack(text)
  end
  return values
end

---@generic T
---@param occasion string
---@param own T
---@param root? integer 0 by default.
---@return T
function exchange.broadcast(occasion, own, root)
  if exchange.is_alone() then
    return own
  end
  root = root or 0
  local text = native.place() == root and packing.pack(own) or ""
  return packing.unpack(native.broadcast_string(occasion, text, root))
end

---@param occasion string
---@param flag any
---@return boolean
function exchange.any(occasion, flag)
  for _, other in ipairs(exchange.gather(occasion, flag and true or false)) do
    if other then
      return true
    end
  end
  return false
end

---@param occasion string
function exchange.barrier(occasion)
  exchange.any(occasion, false)
end

---The others wait for it, and get its result.
---@param occasion string
---@param action function
---@param ... any
---@return any
function exchange.on_rank_zero(occasion, action, ...)
  if exchange.is_rank_zero() then
    return exchange.broadcast(occasion, (action(...)))
  end
  return exchange.broadcast(occasion, nil)
end

return exchange
