---Draws from a normal distribution that is cut to an interval, by rejection (Robert, 1995).
local etude = require("etude")

---Beyond this many deviations lies a share of 1e-15, so a clamp there changes nothing visible.
local FAR = 8
---Each way of proposing below is accepted more than a third of the time, so that after this many
---rounds fewer than one draw in 10^17 would be missing.
local MAX_ROUNDS = 100

---Draws of which the accepted ones are standard normal within [low, high], where high >= -low.
---@param shape integer[]
---@param low number
---@param high number
---@return etude.Tensor draws
---@return etude.Tensor accepted
local function propose(shape, low, high)
  local nearest = math.max(low, 0) -- where the density is greatest
  local is_narrow = high ^ 2 - nearest ^ 2 <= 2
  if is_narrow then
    local draws = etude.rand(shape) * (high - low) + low
    return draws, etude.rand(shape):lt(((nearest ^ 2 - draws * draws) / 2):exp())
  elseif low < 0 then
    local draws = etude.randn(shape)
    return draws, draws:clamp(low, high):eq(draws)
  end
  local rate = (low + math.sqrt(low ^ 2 + 4)) / 2
  local draws = low - (1 - etude.rand(shape)):log() / rate
  local density = ((draws - rate):square() / -2):exp()
  return draws, etude.rand(shape):lt(density * draws:le(high))
end

---@param tensor etude.Tensor
---@param options { mean: number, std: number, a: number, b: number }
return function(tensor, options)
  local mean, std = options.mean, options.std
  local low, high = (options.a - mean) / std, (options.b - mean) / std
  if low <= -FAR and high >= FAR then
    tensor:copy_(tensor:normal_(mean, std):clamp(options.a, options.b))
    return
  end
  if low < -high then -- mirrored, so that the interval leans to the right
    low, high, std = -high, -low, -std
  end

  local shape = tensor:shape()
  local missing = etude.ones(shape, "bool")
  for _ = 1, MAX_ROUNDS do
    local _ <close> = etude.scope()
    local draws, accepted = propose(shape, low, high)
    local values = (draws * std + mean):clamp(options.a, options.b)
    tensor:copy_(etude.where(missing, values, tensor))
    missing:copy_(missing:masked_fill(accepted, false))
    if not missing:any():item() then
      return
    end
  end
end
