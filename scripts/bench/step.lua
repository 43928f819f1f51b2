---etude run step.lua WORKLOAD SECONDS: `etude bench`, for any workload of models/workloads.lua.
local bench = require("etude.cli.bench")
local standard = require("etude.cli.workloads")

local name, seconds = ...
standard[name] = require("models.workloads")[name]

---@return integer
local function peak_memory_bytes()
  local status <close> = assert(io.open("/proc/self/status"))
  return math.tointeger(status:read("a"):match("VmHWM:%s*(%d+)")) * 1024
end

local host = { peak_memory_bytes = peak_memory_bytes } --[[@as any]]
bench.execute({ workload = name, precision = "fp32", seconds = assert(tonumber(seconds)) }, host)
