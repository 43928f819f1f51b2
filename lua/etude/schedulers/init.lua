---The module `etude.schedulers`. The options and their defaults are Composer's.
local Scheduler = require("etude.schedulers.scheduler")
local class = require("etude.class")
local curves = require("etude.schedulers.curves")
local lazy = require("etude.lazy")
local option = require("etude.option")
local tables = require("etude.tables")
local warmup = require("etude.schedulers.warmup")

local shapes = curves.shapes

local as_time = option.time().accept
local MILESTONES = option.custom("a list of times, such as { '30ep', '60ep' }", function(given)
  if not tables.is_list(given) then
    return nil
  end
  local times = {}
  for index, item in ipairs(given) do
    times[index] = as_time(item)
    if not times[index] then
      return nil
    end
  end
  return times
end, { required = true, doc = "When the rate is multiplied by gamma." })

local T_MAX = option.time({ default = "1dur", doc = "When the schedule reaches its end." })
local GAMMA = option.number({ default = 0.1, min = 0, doc = "The factor of each decay." })
local ALPHA_F = option.number({ default = 0, min = 0, doc = "The last multiplier." })

local MULTI_STEP = { milestones = MILESTONES, gamma = GAMMA }
local CONSTANT =
  { alpha = option.number({ default = 1, min = 0, doc = "The multiplier." }), t_max = T_MAX }
local DECAY = { alpha_f = ALPHA_F, t_max = T_MAX }
local LINEAR = tables.merge(DECAY, {
  alpha_i = option.number({ default = 1, min = 0, doc = "The first multiplier." }),
})
local WARMUP = {
  t_warmup = option.time({ required = true, doc = "How long the rate rises from 0." }),
  scale_warmup = option.boolean({
    default = false,
    doc = "Apply scale_schedule_ratio to t_warmup.",
  }),
}

---@alias etude.SchedulerClass fun(options?: table): etude.Scheduler

---@class etude.schedulers
---@field Constant etude.SchedulerClass `alpha` before `t_max`, then 1.
---@field ConstantWithWarmup etude.SchedulerClass Rises to `alpha`, and stays there.
---@field CosineAnnealing etude.SchedulerClass `C(f)`.
---`C` of the share of the cycle. Each cycle is `t_mult` times the last, rounded down.
---@field CosineAnnealingWarmRestarts etude.SchedulerClass
---@field CosineAnnealingWithWarmup etude.SchedulerClass Rises to 1, then as `CosineAnnealing`.
---@field Exponential etude.SchedulerClass `gamma ^ (t / decay_period)`.
---@field Linear etude.SchedulerClass `alpha_i + f (alpha_f - alpha_i)`.
---@field LinearWithWarmup etude.SchedulerClass Rises to `alpha_i`, then as `Linear`.
---@field MultiStep etude.SchedulerClass `gamma` to the number of milestones reached.
---@field MultiStepWithWarmup etude.SchedulerClass Rises to 1, then as `MultiStep`.
---@field Polynomial etude.SchedulerClass `alpha_f + (1 - alpha_f) (1 - f) ^ power`.
---@field PolynomialWithWarmup etude.SchedulerClass Rises to 1, then as `Polynomial`.
---@field Step etude.SchedulerClass `gamma ^ floor(t / step_size)`.
local schedulers = {}

---@param name string
---@param schema etude.Schema
---@param curve fun(options: table, clock: etude.ScheduleClock): etude.Curve
---@param check_run? fun(options: table, clock: etude.ScheduleClock)
local function define(name, schema, curve, check_run)
  local defined = class.new(name, Scheduler)
  defined.schema, defined.curve, defined.check_run = schema, curve, check_run
  schedulers[name] = defined
end

---@param name string
---@param schema etude.Schema
---@param shape etude.Shape
local function define_with_warmup(name, schema, shape)
  define(name, tables.merge(schema, WARMUP), warmup.decay(shape), warmup.check_decay)
end

define("Step", {
  step_size = option.time({ required = true, doc = "The time between decays." }),
  gamma = GAMMA,
}, curves.step)

define("Exponential", {
  gamma = option.number({ required = true, min = 0, doc = "The decay over one period." }),
  decay_period = option.time({ default = "1ep", doc = "The period." }),
}, curves.exponential)

define("CosineAnnealingWarmRestarts", {
  t_0 = option.time({ required = true, doc = "The length of the first cycle." }),
  t_mult = option.number({ default = 1, min = 1, doc = "The growth from one cycle to the next." }),
  alpha_f = ALPHA_F,
}, curves.warm_restarts)

define("MultiStep", MULTI_STEP, curves.multi_step)
define(
  "MultiStepWithWarmup",
  tables.merge(MULTI_STEP, WARMUP),
  warmup.multi_step,
  warmup.check_ramp
)

define("Constant", CONSTANT, curves.constant)
define_with_warmup("ConstantWithWarmup", CONSTANT, shapes.flat)

define("Linear", LINEAR, curves.decay(shapes.linear))
define_with_warmup("LinearWithWarmup", LINEAR, shapes.linear)

define("CosineAnnealing", DECAY, curves.decay(shapes.cosine))
define_with_warmup("CosineAnnealingWithWarmup", DECAY, shapes.cosine)

local POWER = { power = option.number({ required = true, min = 0, doc = "The exponent." }) }
local SQUARE = { power = option.number({ default = 2, min = 0, doc = "The exponent." }) }
define("Polynomial", tables.merge(DECAY, POWER), curves.decay(shapes.polynomial))
define_with_warmup("PolynomialWithWarmup", tables.merge(DECAY, SQUARE), shapes.polynomial)

return lazy.table("etude.schedulers", schedulers, {})
