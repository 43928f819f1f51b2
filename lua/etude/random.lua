---Single random numbers for Lua code. Unlike math.random's, they are keyed by the seed and by the
---place in the run, as the numbers in tensors are.
local errors = require("etude.errors")
local native = require("etude.native")
local option = require("etude.option")

local random = {}

local INTEGER = option.integer({ required = true })
local ZERO, ONE = option.number({ default = 0 }), option.number({ default = 1 })
local SPREAD = option.number({ default = 1, min = 0 })
local LIST = option.list({ required = true })
local SHAPE = option.number({ above = 1e-300, below = 1e12, required = true })

---Sets the seed of all later draws, initial weights and shuffles included, and of math.random.
---@param seed integer
function random.seed(seed)
  seed = option.check("etude.seed", "the seed", INTEGER, seed)
  native.set_seed(seed)
  math.randomseed(seed)
end

---Numbers between 0 and 1, both left out, that use up one key however many are drawn.
---@return fun(): number
local function new_sequence()
  local key, count = native.random_key(), 0
  return function()
    count = count + 1
    return ((native.hash(key, count) >> 12) + 0.5) * 2.0 ^ -52
  end
end

---@param next_uniform fun(): number
---@return number
local function standard_normal(next_uniform)
  return math.sqrt(-2 * math.log(next_uniform())) * math.cos(2 * math.pi * next_uniform())
end

---By Marsaglia and Tsang's method. As a logarithm, since a small shape gives numbers that underflow.
---@param shape number
---@param next_uniform fun(): number
---@return number
local function log_of_gamma_draw(shape, next_uniform)
  if shape < 1 then
    return log_of_gamma_draw(shape + 1, next_uniform) + math.log(next_uniform()) / shape
  end
  local d = shape - 1 / 3
  while true do
    local z = standard_normal(next_uniform)
    local v = (1 + z / math.sqrt(9 * d)) ^ 3
    if v > 0 and math.log(next_uniform()) < z * z / 2 + d * (1 - v + math.log(v)) then
      return math.log(d * v)
    end
  end
end

---A number between the two.
---@param low? number 0 by default.
---@param high? number 1 by default.
---@return number
function random.uniform(low, high)
  low = option.check("random.uniform", "low", ZERO, low)
  high = option.check("random.uniform", "high", ONE, high)
  return low + (high - low) * new_sequence()()
end

---A number from the normal distribution.
---@param mean? number 0 by default.
---@param std? number 1 by default.
---@return number
function random.normal(mean, std)
  mean = option.check("random.normal", "mean", ZERO, mean)
  std = option.check("random.normal", "std", SPREAD, std)
  return mean + std * standard_normal(new_sequence())
end

---Both ends are included, as in math.random.
---@param low integer
---@param high integer
---@return integer
function random.integer(low, high)
  low = option.check("random.integer", "low", INTEGER, low)
  high = option.check("random.integer", "high", INTEGER, high)
  local count = high - low + 1
  if high < low or count <= 0 then
    errors.fail("random.integer needs two integers in rising order, less than 2^63 apart")
  end

  -- Draws from the last, incomplete round of `count` values would favour the low ones.
  local key, limit = native.random_key(), math.maxinteger - math.maxinteger % count
  while key >> 1 >= limit do
    key = native.hash(key)
  end
  return low + (key >> 1) % count
end

---A number from the beta distribution.
---@param a number
---@param b number
---@return number
function random.beta(a, b)
  a = option.check("random.beta", "a", SHAPE, a)
  b = option.check("random.beta", "b", SHAPE, b)
  local next_uniform = new_sequence()
  local first = log_of_gamma_draw(a, next_uniform)
  return 1 / (1 + math.exp(log_of_gamma_draw(b, next_uniform) - first))
end

---Shares that sum to 1, one for each concentration.
---@param concentrations number[]
---@return number[]
function random.dirichlet(concentrations)
  concentrations = option.check("random.dirichlet", "the concentrations", LIST, concentrations)
  if #concentrations == 0 then
    errors.fail("random.dirichlet needs one concentration or more")
  end
  local next_uniform, shares, largest, total = new_sequence(), {}, -math.huge, 0
  for index, given in ipairs(concentrations) do
    local shape = option.check("random.dirichlet", "a concentration", SHAPE, given)
    shares[index] = log_of_gamma_draw(shape, next_uniform)
    largest = math.max(largest, shares[index])
  end
  for index, logarithm in ipairs(shares) do
    shares[index] = math.exp(logarithm - largest)
    total = total + shares[index]
  end
  for index, share in ipairs(shares) do
    shares[index] = share / total
  end
  return shares
end

return random
