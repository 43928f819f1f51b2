---Which batches are profiled: Composer's cyclic schedule.
local option = require("etude.option")

local schedule = {}

schedule.OPTIONS = {
  skip_first = option.integer({ default = 0, min = 0, doc = "Batches before the first cycle." }),
  wait = option.integer({ default = 0, min = 0, doc = "Batches of a cycle that are left alone." }),
  warmup = option.integer({ default = 1, min = 0, doc = "Batches then timed and thrown away." }),
  active = option.integer({ default = 4, min = 1, doc = "Batches then timed and kept." }),
  ["repeat"] = option.integer({ default = 1, min = 0, doc = "Cycles in an epoch; 0 for no end." }),
}

---@alias etude.ProfilerAction "skip"|"warmup"|"active"|"active_and_save"

---@param options table<string, integer>
---@param batch_in_epoch integer From 0.
---@return etude.ProfilerAction
function schedule.action(options, batch_in_epoch)
  local length, cycles = options.wait + options.warmup + options.active, options["repeat"]
  local since_first = batch_in_epoch - options.skip_first
  local position = since_first % length
  if
    since_first < 0
    or cycles > 0 and since_first // length >= cycles
    or position < options.wait
  then
    return "skip"
  elseif position < options.wait + options.warmup then
    return "warmup"
  end
  return position == length - 1 and "active_and_save" or "active"
end

return schedule
