-- Runs a program with caps on its memory and processor time, as command.execute does.
local command = require("support.command")
local suite = require("support.suite")
local tables = require("etude.tables")

local USUAL_MIB, USUAL_SECONDS = 256, 10
local SANITIZERS_MIB, SANITIZERS_SLOWNESS = 768, 10

-- Further options: mib and seconds.
return function(words, options)
  local mib, seconds = options.mib or USUAL_MIB, options.seconds or USUAL_SECONDS
  local line = { "prlimit", "--core=0" }
  local env = tables.merge({ ETUDE_THREADS = "1" }, options.env or {})
  if suite.sanitized then
    -- A sanitizer reserves terabytes of addresses, so it watches the resident memory itself.
    local own, most = os.getenv("ASAN_OPTIONS") or "", 3 * mib + SANITIZERS_MIB
    env.ASAN_OPTIONS = ("%s:hard_rss_limit_mb=%d"):format(own, most)
    seconds = seconds * SANITIZERS_SLOWNESS
  else
    table.insert(line, "--data=" .. (mib << 20))
  end
  table.insert(line, "--cpu=" .. seconds)
  table.move(words, 1, #words, #line + 1, line)
  return command.execute(line, { cwd = options.cwd, env = env, timeout = 20 * seconds })
end
