local averaging = require("etude.algorithms.parts.averaging")
local etude = require("etude")
local option = etude.option

local FUNCTIONAL_OPTIONS = {
  n_averaged = option.integer({
    required = true,
    min = 0,
    doc = "The snapshots in the mean so far.",
  }),
}

---@param n_averaged integer
---@return { parameters: number, buffers: number }
local function shares_after(n_averaged)
  return { parameters = 1 / (n_averaged + 1), buffers = 1 }
end

---@param model etude.Module
---@param swa_model etude.Module|Weights
---@param options { n_averaged: integer }
local function compute_swa(model, swa_model, options)
  options = option.resolve("compute_swa", FUNCTIONAL_OPTIONS, options)
  averaging.update_target(model, swa_model, shares_after(options.n_averaged))
end

---Replaces the weights by the mean of late snapshots (Izmailov et al., 2018).
---@class SWA: etude.Algorithm
---@field average? Weights
---@field n_averaged integer
---@field events integer The ends of batches or epochs since the start.
---@field completed boolean
---@field first_multiplier? number Of the learning rate, at the start.
---@overload fun(options?: table): SWA
local SWA = etude.algorithm("SWA", {
  swa_start = option.time({ default = "0.7dur", doc = "The first snapshot, in dur or ep." }),
  swa_end = option.time({
    default = "0.97dur",
    doc = "When the mean replaces the weights, in the same unit.",
  }),
  update_interval = option.time({ default = "1ep", doc = "Between snapshots, in ba or ep." }),
  schedule_swa_lr = option.boolean({
    default = false,
    doc = "Take the learning rate over from the schedulers, from the start to the end.",
  }),
  anneal_strategy = option.choice({
    choices = { "linear", "cos" },
    default = "linear",
    doc = "The curve to `swa_lr`.",
  }),
  anneal_steps = option.integer({ default = 10, min = 1, doc = "Its length, in snapshots." }),
  swa_lr = option.number({
    min = 0,
    doc = "The first group's rate to reach; others keep in proportion. Without it, rates are held.",
  }),
}, { claims = { averaging.CLAIM } })

SWA.functional = { compute_swa = compute_swa }

function SWA:setup()
  local options = self.options
  local first, last = options.swa_start, options.swa_end
  if first.unit ~= last.unit or first.unit ~= "dur" and first.unit ~= "ep" then
    etude.fail(
      "SWA: swa_start and swa_end must both be in dur or in ep, but are %s and %s",
      first,
      last
    )
  elseif first.value < 0 or first >= last or last.unit == "dur" and last.value > 1 then
    etude.fail(
      "SWA: swa_start must come before swa_end, within the run, but they are %s and %s",
      first,
      last
    )
  elseif options.swa_lr and not options.schedule_swa_lr then
    etude.fail("SWA: swa_lr has no effect without schedule_swa_lr = true")
  end
  averaging.check_interval("SWA", "update_interval", options.update_interval)
  self:_start_afresh()
end

function SWA:_start_afresh()
  self.n_averaged, self.events, self.completed = 0, 0, false
  self.average, self.first_multiplier = nil, nil
end

---@param state etude.State
---@return table
local function first_group(state)
  return state.optimizers[1].param_groups[1]
end

---An epoch counts from its last batch if that ends the run, as the batch's evaluation and checkpoint
---may be the last.
---@param state etude.State
---@return boolean
function SWA:_has_reached_end(state)
  local last, now = self.options.swa_end, state.timestamp
  local ends_run = state:elapsed_duration() >= 1
    and now.batch_in_epoch == state.train_dataloader_len
  return averaging.has_reached(state, last)
    or last.unit == "ep" and ends_run and now.epoch + 1 >= last.value
end

---A later fit that resets the clock or moves the end has its own span of snapshots.
---@param state etude.State
---@return boolean acted
function SWA:fit_start(state)
  local options = self.options
  local has_rate = state.optimizers[1] and first_group(state).initial_lr > 0
  if options.schedule_swa_lr and not has_rate then
    etude.fail("SWA: schedule_swa_lr needs an optimizer whose lr is above 0")
  end
  local is_stale = self.completed and not self:_has_reached_end(state)
    or self.events > 0 and not averaging.has_reached(state, options.swa_start)
  if is_stale then
    self:_start_afresh()
  end
  return is_stale
end

---The schedulers have set the rate by now.
---@param state etude.State
---@return boolean acted
function SWA:before_train_batch(state)
  local options, from = self.options, self.first_multiplier
  if not (options.schedule_swa_lr and from) or self.completed and state.schedulers[1] then
    return false
  end
  local to = options.swa_lr and options.swa_lr / first_group(state).initial_lr or from
  local progress = math.min(1, self.n_averaged / options.anneal_steps)
  if options.anneal_strategy == "cos" then
    progress = (1 - math.cos(math.pi * progress)) / 2
  end
  for _, optimizer in ipairs(state.optimizers) do
    optimizer:scale_lr(from + (to - from) * progress)
  end
  return true
end

---@param state etude.State
function SWA:_complete(state)
  averaging.copy_into(state.model, assert(self.average))
  self.average, self.completed = nil, true
  if state:elapsed_duration() >= 1 and state.model:buffers()[1] then
    etude.warn(
      "SWA: the mean replaced the weights at the very end, so no batch is left to refresh running "
        .. "statistics; set an earlier swa_end, or an update_interval in ba"
    )
  end
end

---@param state etude.State
---@return boolean acted
function SWA:_advance(state)
  local options = self.options
  if self.completed or not averaging.has_reached(state, options.swa_start) then
    return false
  end
  if options.schedule_swa_lr and not self.first_multiplier then
    self.first_multiplier = first_group(state).lr / first_group(state).initial_lr
  end
  local is_due = self.events % options.update_interval.value == 0
  if is_due then
    self.average = averaging.update(self.average or {}, state.model, shares_after(self.n_averaged))
    self.n_averaged = self.n_averaged + 1
  end
  self.events = self.events + 1
  if self:_has_reached_end(state) then
    self:_complete(state)
  end
  return is_due or self.completed
end

---The run's last batch stands for its epoch's end, which comes too late or never.
---@param state etude.State
---@return boolean acted
function SWA:batch_end(state)
  local is_last = self.average ~= nil
    and state:elapsed_duration() >= 1
    and self:_has_reached_end(state)
  return (self.options.update_interval.unit == "ba" or is_last) and self:_advance(state)
end

---@param state etude.State
---@return boolean acted
function SWA:epoch_end(state)
  return self.options.update_interval.unit == "ep" and self:_advance(state)
end

---@return false
function SWA:fit_end()
  if not self.completed then
    etude.warn(
      "SWA: the fit ended with %d snapshots, and before their mean replaced the weights",
      self.n_averaged
    )
  end
  return false
end

return SWA
