-- Runs the scenarios of this folder on several ranks. Each file there is a table of functions, which
-- get a folder that all ranks share, and return plain data.
local assert = require("luassert")
local command = require("support.command")
local packing = require("etude.dist.packing")
local suite = require("support.suite")
local tables = require("etude.tables")

local ranks = {
  it = suite.it_if(suite.with_mpi, "needs MPI"),
  it_long = suite.it_if(suite.with_mpi and suite.long, "needs MPI and --long"),
  folder = suite.root .. "/tests/lua/dist/support",
}

-- Open MPI leaks from modules that it has unloaded by then, which no suppression can name.
ranks.env = { LSAN_OPTIONS = "detect_leaks=0" }
local REPORTING_LEAKS = { LSAN_OPTIONS = "exitcode=0" }

-- Returns what `etude run -n COUNT FLAG... recipe.lua` gives.
function ranks.run_source(count, source, options)
  options = options or {}
  local flags = { "-n", count, table.unpack(options.flags or {}) }
  return command.run_source(source, tables.merge(options, { flags = flags, env = ranks.env }))
end

-- Returns each rank's results by scenario, for one file or one scenario of it.
function ranks.play(count, file, options)
  options = options or {}
  local own <close> = command.temporary_folder()
  local shared = options.folder or own
  local words = { "run", "-n", count, ranks.folder .. "/play.lua", file, shared.path, options.only }
  local status, _, stderr = command.run(words, { env = REPORTING_LEAKS, timeout = 900 })
  assert.are.equal(0, status, stderr)
  assert.not_matches("ERROR: AddressSanitizer", stderr)
  assert.not_matches("#%d+ %S+ in etude_", stderr)
  local results = {}
  for rank = 0, count - 1 do
    results[rank + 1] = packing.unpack(shared:read(("%d.result"):format(rank)))
  end
  return results
end

-- Returns a function of a count, which plays the file only once for each.
function ranks.remembering(file)
  local played = {}
  return function(count)
    played[count] = played[count] or ranks.play(count, file)
    return played[count]
  end
end

return ranks
