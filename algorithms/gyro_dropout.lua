local etude = require("etude")
local mixed_in = require("etude.algorithms.parts.mixed_in")
local run_length = require("etude.algorithms.parts.run_length")
local nn, option, surgery = etude.nn, etude.option, etude.surgery

local P = option.number({
  default = 0.5,
  min = 0,
  below = 1,
  doc = "The share of features that a mask drops, whatever the layer's own rate.",
})
local SIGMA =
  option.integer({ default = 256, min = 1, max = 1 << 30, doc = "The masks that a layer has." })
local TAU =
  option.integer({ default = 16, min = 1, max = 4096, doc = "The masks that one batch uses." })

---A random key holds the layer's number above these bits, and a mask's or a round's in them.
local LAYER_SHIFT, ROUND_FLAG = 40, 1 << 39

---Where the run stands. The algorithm shares one with all its layers.
---@class GyroDropout.Place
---@field round? integer
---@field microbatch? { first: integer, rows: integer, batch_rows: integer }

---How many times the masks in use have changed.
---@param step integer From 0.
---@param steps integer In the whole run.
---@param options table
---@return integer
local function round_at(step, steps, options)
  if steps >= options.sigma then
    return step // (steps // options.sigma * options.tau)
  end
  return step * options.sigma // (steps * options.tau)
end

---@param options table
---@return integer[]
local function pick_masks(options)
  local numbers = {}
  for slot = 1, options.tau do
    numbers[slot] = etude.random.integer(1, options.sigma)
  end
  return numbers
end

---For each row, which of the batch's `tau` equal parts it is in.
---@param rows integer The layer's, which may be a multiple of the microbatch's.
---@param tau integer
---@param microbatch? { first: integer, rows: integer, batch_rows: integer }
---@return etude.Tensor
local function slots_of(rows, tau, microbatch)
  local piece = microbatch or { first = 1, rows = rows, batch_rows = rows }
  local positions = etude.arange(rows) * piece.rows + (piece.first - 1) * rows
  return positions * tau // (piece.batch_rows * rows)
end

local Gyro = surgery.mixin("GyroDropout", { stage = "core", keeps_function = true })

---@param options table
---@param index integer
function Gyro:init(options, index)
  self._gyro = { options = options, key = (index + 1) << LAYER_SHIFT, calls = 0, place = {} }
end

---A mask is drawn again from its number whenever it is used, so there is none to store or to save.
---@param gyro table
---@param width integer
---@return etude.Tensor kept Shape (tau, width).
local function masks_in_use(gyro, width)
  local options, round = gyro.options, gyro.place.round
  if not round and options.iters_per_epoch then
    round = round_at(gyro.calls, options.iters_per_epoch * options.max_epoch, options)
    gyro.calls = gyro.calls + 1
  end
  local numbers = round
      and etude.with_random_key(gyro.key | ROUND_FLAG | round, pick_masks, options)
    or pick_masks(options)
  local draws = {}
  for slot, number in ipairs(numbers) do
    draws[slot] = etude.with_random_key(gyro.key | number, etude.rand, { 1, width })
  end
  return etude.cat(draws, 1):ge(options.p)
end

---@param x etude.Tensor Shape (batch, features), (batch, length, features) or (batch, channels, ...).
---@return etude.Tensor
function Gyro:forward(_, x)
  if not self.training or x:numel() == 0 then
    return x
  elseif x:dim() < 2 then
    etude.fail("GyroDropout needs input of shape [batch, features], but got %s", x:describe())
  end
  local gyro, feature_axis = self._gyro, x:dim() == 3 and 3 or 2
  local shape = x:shape()
  for axis = 2, #shape do
    shape[axis] = axis == feature_axis and shape[axis] or 1
  end
  local slots = slots_of(#x, gyro.options.tau, gyro.place.microbatch)
  local kept = masks_in_use(gyro, shape[feature_axis])[slots]:reshape(shape)
  return etude.where(kept, x * (1 / (1 - gyro.options.p)), 0)
end

local apply_gyro_dropout = surgery.define("gyro_dropout", {
  p = P,
  sigma = SIGMA,
  tau = TAU,
  iters_per_epoch = option.integer({ min = 1, doc = "With max_epoch, the length of the run." }),
  max_epoch = option.integer({ min = 1, doc = "The epochs of the run." }),
}, function(model, options)
  if (options.iters_per_epoch == nil) ~= (options.max_epoch == nil) then
    etude.fail("gyro_dropout needs both iters_per_epoch and max_epoch, or neither")
  end
  local count = surgery.replace(model, {
    [nn.Dropout] = function(dropout, index)
      return surgery.extend(dropout, Gyro, options, index)
    end,
  })
  return count, "it has no Dropout"
end)

---Dropout from a fixed set of masks, of which a few at a time are trained for many steps
---(Lee et al., 2022).
---@class GyroDropout: etude.Algorithm
---@field _place GyroDropout.Place
---@overload fun(options?: table): GyroDropout
local GyroDropout = etude.algorithm(
  "GyroDropout",
  { p = P, sigma = SIGMA, tau = TAU },
  { phase = "layout", claims = { "choose dropout's masks" } }
)

GyroDropout.functional = { apply_gyro_dropout = apply_gyro_dropout }

function GyroDropout:setup()
  self._place = {}
end

---@param state etude.State
---@return boolean acted
function GyroDropout:init(state)
  return apply_gyro_dropout(state.model, self.options) > 0
end

---@param state etude.State
---@return false
function GyroDropout:fit_start(state)
  for _, dropout in ipairs(mixed_in(state.model, Gyro)) do
    dropout._gyro.place = self._place
  end
  return false
end

---@param state etude.State
---@return boolean acted If it has chosen other masks. Its other events only keep the place.
function GyroDropout:batch_start(state)
  local steps, options, last_round = run_length(state), self.options, self._place.round
  self._place.round = steps and round_at(state.timestamp.batch, steps, options)
    or math.floor(state:elapsed_duration() * options.sigma / options.tau)
  return self._place.round ~= last_round
end

---@param state etude.State
---@return false
function GyroDropout:before_forward(state)
  self._place.microbatch = state.microbatch
  return false
end

---@return false
function GyroDropout:after_backward()
  self._place.microbatch = nil
  return false
end

---@return false
function GyroDropout:fit_end()
  self._place.round = nil
  return false
end

return GyroDropout
