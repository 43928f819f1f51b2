---The formulas. Each function here converts its times once, and returns a function of the timestamp.
local Clock = require("etude.schedulers.clock")
local etude = require("etude")

local count_in = etude.Time.of

local curves = {}

---How a decay looks between a progress of 0 and one of 1.
---@alias etude.Shape fun(options: table, progress: number): number

---@type table<string, etude.Shape>
local shapes = {}
curves.shapes = shapes

function shapes.flat(options)
  return options.alpha
end

function shapes.linear(options, progress)
  return options.alpha_i + progress * (options.alpha_f - options.alpha_i)
end

function shapes.cosine(options, progress)
  return options.alpha_f + (1 - options.alpha_f) * (1 + math.cos(math.pi * progress)) / 2
end

function shapes.polynomial(options, progress)
  return options.alpha_f + (1 - options.alpha_f) * (1 - progress) ^ options.power
end

---Follows a shape from the start of the run to t_max, and then keeps its last value.
---@param shape etude.Shape
---@return fun(options: table, clock: etude.ScheduleClock): etude.Curve
function curves.decay(shape)
  return function(options, clock)
    local last = clock:convert("t_max", options.t_max)
    return function(timestamp)
      local now = count_in(timestamp, last.unit)
      return shape(options, now < last.value and now / last.value or 1)
    end
  end
end

---@param options table
---@param clock etude.ScheduleClock
---@return etude.Curve
function curves.step(options, clock)
  local period = clock:convert_period("step_size", options.step_size)
  return function(timestamp)
    return options.gamma ^ (count_in(timestamp, period.unit) // period.value)
  end
end

---@param options table
---@param clock etude.ScheduleClock
---@return etude.Curve
function curves.multi_step(options, clock)
  local milestones = {}
  for index, time in ipairs(options.milestones) do
    milestones[index] = clock:convert("a milestone", time)
  end
  return function(timestamp)
    local passed = 0
    for _, milestone in ipairs(milestones) do
      if count_in(timestamp, milestone.unit) >= milestone.value then
        passed = passed + 1
      end
    end
    return options.gamma ^ passed
  end
end

---@param options table
---@param clock etude.ScheduleClock
---@return etude.Curve
function curves.constant(options, clock)
  local last = clock:convert("t_max", options.t_max)
  return function(timestamp)
    return count_in(timestamp, last.unit) < last.value and options.alpha or 1
  end
end

---@param options table
---@param clock etude.ScheduleClock
---@return etude.Curve
function curves.exponential(options, clock)
  local period = clock:convert_period("decay_period", options.decay_period)
  return function(timestamp)
    return options.gamma ^ (count_in(timestamp, period.unit) / period.value)
  end
end

---@param options table
---@param clock etude.ScheduleClock
---@return etude.Curve
function curves.warm_restarts(options, clock)
  local first = clock:convert_period("t_0", options.t_0)
  local start, cycle = 0, first
  return function(timestamp)
    local now = count_in(timestamp, first.unit)
    if now < start then
      start, cycle = 0, first
    end
    while now >= start + cycle.value do
      start, cycle = start + cycle.value, Clock.scaled(cycle, options.t_mult)
    end
    return shapes.cosine(options, (now - start) / cycle.value)
  end
end

return curves
