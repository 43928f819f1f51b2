-- Usage: etude run -n N rank.lua FOLDER SCENARIO [SETTINGS]. One rank of ranks_spec.lua, which leaves
-- its results in the folder even if it fails. The settings are for the last rank's doubles.
package.path = ("%s/../?.lua;%s"):format(arg[0]:match("^(.*)/"), package.path)
require("etude.trainer.defaults").progress_bar = false
local etude = require("etude")
local packing = require("etude.dist.packing")
local subjects = require("lua.dist.support.subjects")
local dist = etude.dist

local folder, scenario, settings = ...
local plugin = os.getenv("ETUDE_CUDA_PLUGIN")
local open_doubles = plugin and package.loadlib(plugin, "luaopen_doubles")
local doubles = open_doubles and open_doubles()

local scenarios = {}

function scenarios.train(results)
  local own = dist.rank() == 0 and { 1, 7 } or { 4, 2 }
  results.reduced = {}
  for _, dtype in ipairs({ "float32", "int64" }) do
    for _, reduction in ipairs({ "sum", "max", "min" }) do
      table.insert(results.reduced, dist.all_reduce(etude.tensor(own, dtype), reduction):totable())
    end
  end

  local bfloat16 = subjects.parallelism("FULL_SHARD", { reduce_dtype = "bfloat16" })
  results.bfloat16 = subjects.train("gpt", "FULL_SHARD", { parallelism_config = bfloat16 })
  for _, subject in ipairs({ "gpt", "resnet" }) do
    for _, strategy in ipairs({ "NO_SHARD", "FULL_SHARD" }) do
      local before = etude.stats()
      local result = subjects.train(subject, strategy)
      result.calls = etude.stats().gpu_calls - before.gpu_calls
      result.submissions = etude.stats().gpu_submissions - before.gpu_submissions
      results[subject .. " " .. strategy] = result
    end
  end
end

function scenarios.gpt(results)
  results.gpt = subjects.train("gpt", "FULL_SHARD")
end

function scenarios.impatient()
  dist.barrier()
  subjects.train("gpt", "NO_SHARD", { dist_timeout = 2 })
end

function scenarios.profiled()
  local silencer = {}
  function silencer.batch_start(_, state)
    if state.timestamp.batch == 2 and dist.rank() == dist.size() - 1 then
      doubles.configure("cards=2 silent_from=1")
    end
  end
  dist.barrier()
  local callbacks = { silencer, etude.Profiler({ folder = folder, warmup = 1, active = 6 }) }
  subjects.train("gpt", "NO_SHARD", { dist_timeout = 2, callbacks = callbacks })
end

-- A change of device closes the communicator, and the last rank does not answer then.
function scenarios.desertion()
  scenarios.impatient()
  if dist.rank() == dist.size() - 1 then
    doubles.configure("cards=2 silent_from=1")
  end
  etude.configure({ device = "cpu" })
end

if settings and dist.rank() == dist.size() - 1 then
  doubles.configure(os.getenv("ETUDE_DOUBLES") .. " " .. settings)
end
local results = {}
local worked, problem = pcall(function()
  etude.configure({ device = "gpu" })
  scenarios[scenario](results)
end)
if doubles then
  results.card, results.counts = doubles.card(), doubles.counts()
end
local output = assert(io.open(("%s/%d.result"):format(folder, dist.rank()), "wb"))
output:write(packing.pack(results))
output:close()
if not worked then
  error(problem, 0)
end
