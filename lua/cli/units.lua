---Amounts for people to read.
local units = {}

local MINUTE, HOUR, DAY = 60, 3600, 86400
local BYTE_UNITS = { "KiB", "MiB", "GiB", "TiB" }

---@param seconds number
---@return string
function units.seconds(seconds)
  local whole = (seconds + 0.5) // 1
  if seconds < 0.9995 then
    return ("%.3g ms"):format(1e3 * seconds)
  elseif whole < MINUTE then
    return ("%.3g s"):format(seconds)
  elseif whole < HOUR then
    return ("%.0f min %.0f s"):format(whole // MINUTE, whole % MINUTE)
  elseif whole < DAY then
    return ("%.0f h %.0f min"):format(whole // HOUR, whole % HOUR // MINUTE)
  end
  return ("%.0f d %.0f h"):format(whole // DAY, whole % DAY // HOUR)
end

---@param bytes number
---@return string
function units.bytes(bytes)
  local amount, unit = bytes / 1024, 1
  while amount >= 1024 and unit < #BYTE_UNITS do
    amount, unit = amount / 1024, unit + 1
  end
  return ("%.1f %s"):format(amount, BYTE_UNITS[unit])
end

---@param count number
---@return string Such as "1,234,567".
function units.count(count)
  local digits = ("%.0f"):format(count)
  return (digits:reverse():gsub("%d%d%d", "%0,"):reverse():gsub("^(%-?),", "%1"))
end

return units
