---`etude info`: what this build is, and what it would run on.
local engine = require("etude.cli.engine")

local info =
  { summary = "Show the version, the device and the libraries.", declare = engine.declare }

local GIBIBYTE = 1 << 30

---@param options { device?: string, threads?: integer }
function info.execute(options)
  local etude = engine.start(options)
  local facts = etude.info()
  local gpu, why_not = etude.find_gpu()
  local rows = {
    { "version", facts.version },
    { "lua", _VERSION },
    { "device", facts.device },
    { "instruction set", facts.instruction_set },
    { "instruction sets", table.concat(facts.instruction_sets, " ") },
    { "libraries", facts.libraries },
    { "threads", facts.threads },
    { "memory", ("%.1f GiB"):format(facts.memory_bytes / GIBIBYTE) },
    { "execution", facts.eager and "eager" or "planned" },
    { "gpu", gpu or ("none (%s)"):format(why_not) },
  }
  for _, row in ipairs(rows) do
    local value = row[2] ~= "" and row[2] or "none"
    print(("%-18s%s"):format(row[1] .. ":", value))
  end
end

return info
