local etude = require("etude")
local sizes = require("etude.nn.sizes")
local nn, option = etude.nn, etude.option

local OPTIONS = {
  eps = option.number({ default = 1e-5, min = 0, doc = "Added to the variance." }),
  momentum = option.number({
    default = 0.1,
    min = 0,
    max = 1,
    doc = "The new batch's share of the running statistics.",
  }),
  affine = option.boolean({ default = true, doc = "Whether to learn a gain and a bias." }),
  sync = option.boolean({ default = false, doc = "In training, use the samples of all ranks." }),
  track_running_stats = option.boolean({
    default = true,
    doc = "If false, evaluation uses the batch's statistics too.",
  }),
}

---@class etude.nn.BatchNorm: etude.Module
---@field sync boolean
---@field _ranks table<integer, boolean>
---@field _shape string
---@overload fun(x: etude.Tensor): etude.Tensor
local BatchNorm = nn.module("BatchNorm")

---@param num_features integer
---@param options? table
function BatchNorm:init(num_features, options)
  self.num_features = option.check(self.class_name, "num_features", sizes.COUNT, num_features)
  options = option.resolve(self.class_name, OPTIONS, options)
  self.eps, self.momentum = options.eps, options.momentum
  self.sync = options.sync

  local _ <close> = etude.scope()
  local ones, zeros = etude.ones({ self.num_features }), etude.zeros({ self.num_features })
  if options.affine then
    self.weight = nn.Parameter(ones)
    self.bias = nn.Parameter(zeros)
  end
  if options.track_running_stats then
    self.running_mean = nn.Buffer(zeros)
    self.running_var = nn.Buffer(ones)
    self.num_batches_tracked = nn.Buffer(etude.zeros({}, "int64"))
  end
end

---@param x etude.Tensor
---@return etude.Tensor
function BatchNorm:forward(x)
  if etude.is_tensor(x) and not self._ranks[x:dim()] then
    etude.fail("the input must be %s, but is %s", self._shape, x:describe())
  end
  return etude.batch_norm(x, {
    weight = self.weight,
    bias = self.bias,
    running_mean = self.running_mean,
    running_var = self.running_var,
    num_batches_tracked = self.num_batches_tracked,
    training = self.training or not self.running_mean,
    sync = self.sync and self.training,
    momentum = self.momentum,
    eps = self.eps,
  })
end

---@return string
function BatchNorm:_summary()
  return tostring(self.num_features)
end

local BatchNorm1d = nn.module("BatchNorm1d", BatchNorm)
BatchNorm1d._ranks = { [2] = true, [3] = true }
BatchNorm1d._shape = "[batch, channels] or [batch, channels, length]"

local BatchNorm2d = nn.module("BatchNorm2d", BatchNorm)
BatchNorm2d._ranks = { [4] = true }
BatchNorm2d._shape = "[batch, channels, height, width]"

return { BatchNorm1d = BatchNorm1d, BatchNorm2d = BatchNorm2d }
