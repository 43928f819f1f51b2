---Figures from Linux's /proc. Where a file is missing, so are its figures.
local proc = {}

---@param name string
---@return string
function proc.read(name)
  local open = rawget(io, "open") -- which a restricted recipe lacks
  local file <close> = open and open("/proc/" .. name)
  return file and file:read("a") or ""
end

---@param text string
---@return integer[]
local function integers_in(text)
  local integers = {}
  for digits in text:gmatch("%d+") do
    integers[#integers + 1] = tonumber(digits)
  end
  return integers
end

---@param text string Of meminfo or self/status.
---@param name string Such as "MemTotal".
---@return integer? bytes
function proc.size(text, name)
  local _, last = ("\n" .. text):find("\n" .. name .. ":", 1, true)
  local kibibytes = last and text:match("^%s*(%d+) kB", last)
  return kibibytes and tonumber(kibibytes) * 1024
end

---The time that all processors have spent since the machine started.
---@param text string Of stat.
---@return { busy: integer, total: integer }
function proc.processor_ticks(text)
  local IDLE, WAITING, LAST = 4, 5, 8 -- the columns after the last repeat part of the first two
  local ticks = { busy = 0, total = 0 }
  for column, count in ipairs(integers_in(text:match("^cpu ([^\n]*)") or "")) do
    if column <= LAST then
      ticks.total = ticks.total + count
      ticks.busy = ticks.busy + ((column == IDLE or column == WAITING) and 0 or count)
    end
  end
  return ticks
end

local NETWORK_COLUMNS = {
  bytes_recv = 1,
  packets_recv = 2,
  errin = 3,
  dropin = 4,
  bytes_sent = 9,
  packets_sent = 10,
  errout = 11,
  dropout = 12,
}

---@param text string Of net/dev.
---@return table<string, integer> totals Over all interfaces.
function proc.network_totals(text)
  local totals = {}
  for line in text:gmatch(":([%d ]+)\n") do
    local counts = integers_in(line)
    for name, column in pairs(NETWORK_COLUMNS) do
      totals[name] = (totals[name] or 0) + (counts[column] or 0)
    end
  end
  return totals
end

return proc
