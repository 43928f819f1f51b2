-- The GPU of these specs: the doubles if ETUDE_CUDA_PLUGIN names them, or else a real one.
local etude = require("etude")
local suite = require("support.suite")

local gpu = {}

gpu.plugin = os.getenv("ETUDE_CUDA_PLUGIN")
local open_doubles = gpu.plugin and package.loadlib(gpu.plugin, "luaopen_doubles")

gpu.doubles = open_doubles and open_doubles()
gpu.it = suite.it_if(etude.find_gpu(), "needs CUDA")
gpu.it_long = suite.it_if(etude.find_gpu() and suite.long, "needs CUDA and --long")
gpu.it_on_doubles = suite.it_if(gpu.doubles, "needs CUDA's libraries, for the doubles")
gpu.with_nccl = os.getenv("ETUDE_TEST_NCCL") ~= "0"

local function restore()
  if gpu.doubles then
    gpu.doubles.configure()
  end
  etude.allow_tf32(false)
  etude.configure({ device = "cpu", eager = false })
end

-- Returns what the function returns on a newly opened GPU. The settings are for the doubles.
function gpu.run(run, settings)
  local _ <close> = setmetatable({}, { __close = restore })
  if gpu.doubles then
    gpu.doubles.configure(settings)
  end
  etude.configure({ device = "gpu" })
  return run()
end

-- Returns a function that gives how far each of these counts has risen since now.
function gpu.rises_in(counts)
  local before = counts()
  return function()
    local rises = counts()
    for name, count in pairs(rises) do
      rises[name] = count - before[name]
    end
    return rises
  end
end

return gpu
