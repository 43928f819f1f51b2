local etude = require("etude")
local mixed_in = require("etude.algorithms.parts.mixed_in")
local option, random, surgery, Time = etude.option, etude.random, etude.surgery, etude.Time

local SURGERY_OPTIONS = {
  target_layer_name = option.choice({
    choices = { "ResNetBasicBlock", "ResNetBottleneck" },
    required = true,
    doc = "The class of the blocks to drop.",
  }),
  stochastic_method = option.choice({
    choices = { "block", "sample" },
    default = "block",
    doc = "Skip a branch for the whole batch, or compute it and zero it for single samples.",
  }),
  drop_rate = option.number({
    default = 0.2,
    min = 0,
    max = 1,
    doc = "The probability that the last block is dropped.",
  }),
  drop_distribution = option.choice({
    choices = { "linear", "uniform" },
    default = "linear",
    doc = "Whether the probability rises with the depth, or is the same for all blocks.",
  }),
}

---@param value any
---@return etude.Time?
local function warmup_time(value)
  local time = Time.convert(type(value) == "number" and value .. "dur" or value)
  return time and time.value >= 0 and (time.unit ~= "dur" or time.value <= 1) and time or nil
end

local OPTIONS = {
  drop_warmup = option.custom("a fraction from 0 to 1, or a time such as '5ep'", warmup_time, {
    default = 0,
    doc = "The time over which the rate rises from 0; a number is a fraction of the training.",
  }),
}
for name, declared in pairs(SURGERY_OPTIONS) do
  OPTIONS[name] = declared
end

local Stochastic = surgery.mixin("StochasticDepth", { stage = "core" })

---@param block any
---@param options table
function Stochastic.init(block, options)
  block.stochastic_method, block.drop_target = options.stochastic_method, options.target_layer_name
  block.drop_stream = random.integer(1, math.maxinteger)
end

---@param block any
---@param x etude.Tensor
---@return etude.Tensor
local function without_branch(block, x)
  local shortcut = block:shortcut(x)
  return shortcut == x and x or block.activation(shortcut)
end

---@param block any
---@param inner function
---@param x etude.Tensor
---@return etude.Tensor
function Stochastic.forward(block, inner, x)
  local rate = block.drop_rate
  if block.training and block.stochastic_method == "block" then
    -- Memory must be fitted to the step that drops nothing.
    local is_dropped = random.uniform() < rate and not etude.is_rehearsing()
    return is_dropped and without_branch(block, x) or inner(block, x)
  end

  local function branch(_, input)
    local residual = block:branch(input)
    if not block.training then
      return residual * (1 - rate)
    end
    return etude.drop_path(residual, rate, { stream = block.drop_stream, scale_by_keep = false })
  end
  return inner(surgery.with(block, { branch = branch }), x)
end

---@param model etude.Module
---@param options table
---@return any[] # The blocks that a surgery with these options has changed.
local function stochastic_blocks(model, options)
  local blocks = {}
  for _, block in ipairs(mixed_in(model, Stochastic)) do
    if block.drop_target == options.target_layer_name then
      table.insert(blocks, block)
    end
  end
  return blocks
end

---@param blocks any[]
---@param rate number
---@param distribution string
local function set_rates(blocks, rate, distribution)
  for index, block in ipairs(blocks) do
    block.drop_rate = distribution == "linear" and rate * (index / #blocks) or rate
  end
end

---@param model etude.Module
---@param options table
---@return integer count
---@return string reason
local function make_stochastic(model, options)
  local blocks = {}
  surgery.replace(model, {
    [options.target_layer_name] = function(block)
      local extended = surgery.extend(block, Stochastic, options)
      blocks[#blocks + 1] = extended
      return extended
    end,
  })
  set_rates(blocks, options.drop_rate, options.drop_distribution)
  return #blocks, "it looks for " .. options.target_layer_name
end

local apply_stochastic_depth = surgery.define("stochastic_depth", SURGERY_OPTIONS, make_stochastic)

---Drops the branches of residual blocks at random in training (Huang et al., 2016).
---@class StochasticDepth: etude.Algorithm
---@field _blocks any[]
---@field _rate? number That of the warm-up, if there is one.
---@overload fun(options: table): StochasticDepth
local StochasticDepth = etude.algorithm("StochasticDepth", OPTIONS, { phase = "surgery" })

StochasticDepth.functional = { apply_stochastic_depth = apply_stochastic_depth }

function StochasticDepth:setup()
  if self.options.stochastic_method == "sample" and self.options.drop_warmup.value > 0 then
    etude.fail("StochasticDepth: drop_warmup is for the stochastic_method 'block' only")
  end
end

---@param state etude.State
---@param logger etude.Logger
---@return boolean acted
function StochasticDepth:init(state, logger)
  local options = {}
  for name in pairs(SURGERY_OPTIONS) do
    options[name] = self.options[name]
  end
  local changed = apply_stochastic_depth(state.model, options)
  self._blocks = stochastic_blocks(state.model, options)
  logger:log_hyperparameters({ ["stochastic_depth/num_stochastic_layers"] = #self._blocks })
  return changed > 0
end

---The rate is a function of the clock, so there is nothing to save.
---@param state etude.State
---@return boolean acted If the rate has changed.
function StochasticDepth:follow_warmup(state)
  local warmup, last_rate = self.options.drop_warmup, self._rate
  if warmup.value == 0 then
    return false
  end
  local now = warmup.unit == "dur" and state:elapsed_duration()
    or Time.of(state.timestamp, warmup.unit)
  self._rate = self.options.drop_rate * math.min(now / warmup.value, 1)
  set_rates(self._blocks, self._rate, self.options.drop_distribution)
  return self._rate ~= last_rate
end

---@param state etude.State
---@return boolean acted
function StochasticDepth:after_load(state)
  return state.timestamp.batch > 0 and state.max_duration ~= nil and self:follow_warmup(state)
end

---@param state etude.State
---@param logger etude.Logger
---@return boolean acted
function StochasticDepth:batch_start(state, logger)
  local acted = self:follow_warmup(state)
  if self._rate then
    logger:log_metrics({ ["stochastic_depth/drop_rate"] = self._rate })
  end
  return acted
end

---An evaluation or a save sees the rate that a run resumed from this point would.
StochasticDepth.batch_end = StochasticDepth.follow_warmup
StochasticDepth.epoch_end = StochasticDepth.follow_warmup

return StochasticDepth
