---What `etude bench` trains. The optimizers' settings are spelt out to match PyTorch's.

---@class etude.cli.Workload
---@field shape integer[] Of one batch of inputs.
---@field classes integer
---@field model fun(etude: etude): table
---@field optimizer fun(etude: etude): table

---@type table<string, etude.cli.Workload>
return {
  mlp = {
    shape = { 32, 64 },
    classes = 10,
    model = function(etude)
      local nn = etude.nn
      return etude.Classifier(nn.Sequential({
        nn.Linear(64, 128),
        nn.ReLU(),
        nn.Linear(128, 128),
        nn.ReLU(),
        nn.Linear(128, 10),
      }))
    end,
    optimizer = function(etude)
      return etude.optim.AdamW({ lr = 1e-4, weight_decay = 1e-2 })
    end,
  },
  mnist = {
    shape = { 128, 1, 28, 28 },
    classes = 10,
    model = function(etude)
      return etude.models.mnist()
    end,
    optimizer = function(etude)
      return etude.optim.SGD({ lr = 0.01, momentum = 0.9, weight_decay = 5e-4 })
    end,
  },
}
