-- The recipe of a stored comparison, which holds only while this file stays as it is.
local etude = require("etude")

local samples = etude.data.tensors({ input = etude.ones({ 2, 1 }), target = etude.ones({ 2, 1 }) })
local layer = etude.nn.Linear(1, 1, { bias = false })
etude.nn.init.zeros_(layer.weight)
etude
  .Trainer({
    model = etude.Regressor(layer),
    train_dataloader = etude.data.Loader(samples, { batch_size = 2 }),
    eval_dataloader = etude.data.Loader(samples, { batch_size = 2 }),
    optimizers = etude.optim.SGD({ lr = 0.25 }),
    schedulers = etude.schedulers.Constant(),
    max_duration = arg[1],
  })
  :fit()
