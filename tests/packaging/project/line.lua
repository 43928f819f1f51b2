-- Fits y = 2x + 1, and prints the slope and the offset.
local etude = require("etude")

local line = etude.nn.Linear(1, 1)
local input = etude.tensor({ { -1 }, { 1 } }, "float32")
local samples = etude.data.tensors({ input = input, target = input * 2 + 1 })

return etude.Trainer({
  model = etude.Regressor(line),
  train_dataloader = etude.data.Loader(samples, { batch_size = 2 }),
  optimizers = etude.optim.SGD({ lr = 0.25 }),
  max_duration = "30ba",
  callbacks = {
    {
      fit_end = function()
        io.write(("%.3f %.3f\n"):format(line.weight:item(), line.bias:item()))
      end,
    },
  },
})
