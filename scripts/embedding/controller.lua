---For controller.c: learns a pendulum's acceleration from its angle, its speed and the torque.
local etude = require("etude")
local nn = etude.nn

return etude.Trainer({
  model = etude.Regressor(nn.Sequential({ nn.Linear(3, 32), nn.Tanh(), nn.Linear(32, 1) })),
  -- Each new sample makes a batch, with 63 from the last minute.
  train_dataloader = etude.host.ticks:loader({ batch_size = 64, replay = 3600 }),
  optimizers = etude.optim.Adam({ lr = 0.02 }),
})
