---Options that take an amount with a unit, as mosaicml-streaming's do.
local option = require("etude.option")

local amounts = {}

local BYTES = { [""] = 1, b = 1 }
for power, letter in ipairs({ "k", "m", "g", "t", "p" }) do
  BYTES[letter .. "b"], BYTES[letter .. "ib"] = 1 << 10 * power, 1 << 10 * power
end
local COUNTS = { [""] = 1, k = 1e3, m = 1e6, b = 1e9, t = 1e12 }
local LARGEST = 1 << 56

---@param value any
---@param units table<string, number>
---@return integer?
local function read(value, units)
  if type(value) == "string" then
    local whole, fraction, unit = value:lower():match("^%s*(%d+)%.?(%d*)%s*(%a*)%s*$")
    local scale = units[unit or "?"]
    value = scale and (tonumber(whole .. fraction) * 1.0 * scale / 10 ^ #fraction + 0.5) // 1
  end
  local amount = type(value) == "number" and math.tointeger(value)
  return amount and amount >= 1 and amount <= LARGEST and amount or nil
end

---@param spec? etude.OptionSpec
---@return etude.Option
function amounts.bytes(spec)
  return option.custom("a number of bytes, or a size such as '64mb' or '1.5tb'", function(value)
    return read(value, BYTES)
  end, spec)
end

---@param spec? etude.OptionSpec
---@return etude.Option
function amounts.count(spec)
  return option.custom("a number of samples, or one such as '100k' or '1.5b'", function(value)
    return read(value, COUNTS)
  end, spec)
end

---@param bytes integer
---@return string size As an option takes it, rounded up.
function amounts.spell_bytes(bytes)
  local unit = "b"
  for _, larger in ipairs({ "kb", "mb", "gb", "tb" }) do
    unit = bytes >= 100 * BYTES[larger] and larger or unit
  end
  return -(-bytes // BYTES[unit]) .. unit
end

return amounts
