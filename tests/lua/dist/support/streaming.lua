-- Usage: streaming.lua REMOTE. Trains for an epoch, with a cache for each host, and prints the
-- batches' samples and then the weight.
local etude = require("etude")
local data, dist = etude.data, etude.dist

local set =
  data.Streaming({ remote = ..., cache = "cache-" .. dist.node_rank(), lanes = 4, window = 2 })
local points = set:map(function(sample)
  return { input = sample.x:narrow(1, 1, 1), target = sample.x:narrow(1, 2, 1), id = sample.id }
end)

local printer = {
  after_dataloader = function(_, state)
    local ids = {}
    for _, own in ipairs(dist.gather(state.is_filler and {} or state.batch.id:totable())) do
      table.move(own, 1, #own, #ids + 1, ids)
    end
    table.sort(ids)
    io.write(dist.rank() == 0 and table.concat(ids, " ") .. "\n" or "")
  end,
}

local layer = etude.nn.Linear(1, 1, { bias = false })
etude
  .Trainer({
    model = etude.Regressor(layer),
    train_dataloader = data.Loader(points, { batch_size = 16, shuffle = true }),
    optimizers = etude.optim.SGD({ lr = 1e-3 }),
    max_duration = "1ep",
    callbacks = { printer },
    progress_bar = false,
  })
  :fit()
io.write(dist.rank() == 0 and ("weight %.9f"):format(layer.weight:item()) or "")
