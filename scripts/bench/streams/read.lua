-- Usage: etude run read.lua REMOTE CACHE. The samples a second of a shuffled epoch: from the server,
-- from the cache, and from the cache with a function that scales each image.
local etude = require("etude")
require("etude.trainer.defaults").progress_bar = false

local dataset = etude.data.Streaming({ remote = arg[1], cache = arg[2] })

---@param name string
---@param samples etude.Dataset
local function measure(name, samples)
  local start, labels = etude.now(), 0
  for batch in etude.data.Loader(samples, { batch_size = 256, shuffle = true }):batches() do
    labels = labels + batch.label:sum():item()
  end
  assert(labels == 4.5 * #dataset)
  print(name .. " " .. #dataset / (etude.now() - start))
end

measure("server", dataset)
measure("cache", dataset)
measure(
  "map",
  dataset:map(function(sample)
    return { image = sample.image:float() / 255, label = sample.label }
  end)
)
