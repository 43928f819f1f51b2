-- The GPU of these specs: the doubles if ETUDE_CUDA_PLUGIN names them, or else a real one.
local etude = require("etude")
local suite = require("support.suite")

local gpu = {}

local plugin = os.getenv("ETUDE_CUDA_PLUGIN")
local open_doubles = plugin and package.loadlib(plugin, "luaopen_doubles")

gpu.doubles = open_doubles and open_doubles()
gpu.it = suite.it_if(etude.find_gpu(), "needs CUDA")
gpu.it_on_doubles = suite.it_if(gpu.doubles, "needs the doubles")

-- Returns what the function returns on that device. The doubles take the settings, if given.
function gpu.on(device, settings, run)
  if not run then
    settings, run = nil, settings
  end
  local _ <close> = setmetatable({}, {
    __close = function()
      if settings then
        gpu.doubles.configure()
      end
      collectgarbage()
      etude.configure({ device = "cpu" })
    end,
  })
  if settings then
    gpu.doubles.configure(settings)
  end
  collectgarbage()
  etude.configure({ device = device })
  return run()
end

return gpu
