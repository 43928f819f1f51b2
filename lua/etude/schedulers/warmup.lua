---The curves that start with a linear ramp from 0, and the runs that they refuse.
local Clock = require("etude.schedulers.clock")
local curves = require("etude.schedulers.curves")
local etude = require("etude")

local count_in = etude.Time.of

local warmup = {}

---@param options table
---@param clock etude.ScheduleClock
---@return etude.Length
local function ramp_of(options, clock)
  return clock:convert("t_warmup", options.t_warmup, options.scale_warmup and clock.ratio or 1)
end

---@param options table
---@param clock etude.ScheduleClock
---@return etude.Curve
function warmup.multi_step(options, clock)
  local ramp, after = ramp_of(options, clock), curves.multi_step(options, clock)
  return function(timestamp)
    local now = count_in(timestamp, ramp.unit)
    return now < ramp.value and now / ramp.value or after(timestamp)
  end
end

---Rises to the first value of a shape, and follows that from t_warmup to t_max.
---@param shape etude.Shape
---@return fun(options: table, clock: etude.ScheduleClock): etude.Curve
function warmup.decay(shape)
  return function(options, clock)
    local ramp, last = ramp_of(options, clock), clock:convert("t_max", options.t_max)
    if ramp.value > 0 and ramp.unit ~= last.unit then
      etude.fail(
        "%s: t_warmup counts in %s but t_max in %s; give both in one unit, or t_warmup in dur",
        clock.owner,
        ramp.unit,
        last.unit
      )
    end
    local peak, span = shape(options, 0), last.value - ramp.value
    return function(timestamp)
      local now = count_in(timestamp, last.unit)
      if now < ramp.value then
        return peak * now / ramp.value
      end
      return shape(options, span > 0 and math.min(1, (now - ramp.value) / span) or 0)
    end
  end
end

---@param options table
---@param clock etude.ScheduleClock
function warmup.check_ramp(options, clock)
  local ramp = ramp_of(options, clock)
  local run = clock:run_in_unit_of(ramp)
  if run and ramp.value > run.value then
    etude.fail(
      "%s: the warm-up (%s) is longer than the run (%s), so the rate would never peak",
      clock.owner,
      Clock.describe(ramp),
      Clock.describe(run)
    )
  end
end

---@param options table
---@param clock etude.ScheduleClock
function warmup.check_decay(options, clock)
  warmup.check_ramp(options, clock)
  local last = clock:convert("t_max", options.t_max)
  local run = clock:run_in_unit_of(last)
  if run and last.value < run.value then
    etude.fail(
      "%s: t_max (%s) is shorter than the run (%s), so the rate would stay at its end value",
      clock.owner,
      Clock.describe(last),
      Clock.describe(run)
    )
  end
end

return warmup
