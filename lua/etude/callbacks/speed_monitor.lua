local etude = require("etude")
local time_unit = require("etude.monitoring.time_unit")

local option = etude.option

---Logs throughput over the last batches, and the time spent. Evaluation counts only under time/.
---@class etude.callbacks.SpeedMonitor: etude.Listener
---@field window etude.SpeedWindow
---@field eval_seconds number
---@overload fun(options?: table): etude.callbacks.SpeedMonitor
local SpeedMonitor = etude.callback("SpeedMonitor", {
  window_size = option.integer({ default = 100, min = 1, doc = "The batches to average over." }),
  gpu_flops_available = option.number({ above = 0, doc = "The device's peak FLOP/s, for MFU." }),
  time_unit = time_unit.OPTION,
})

---Rings of the running totals at the ends of the last `size` batches.
---@class etude.SpeedWindow
---@field size integer
---@field batches integer How many have been noted.
---@field last_batch integer The clock's count at the last of them.
---@field total_flops number
---@field seconds number[]
---@field samples integer[]
---@field tokens integer[]
---@field flops number[]

---@param size integer
---@return etude.SpeedWindow
local function empty_window(size)
  local window = { size = size, batches = 0, last_batch = 0, total_flops = 0 }
  window.seconds, window.samples, window.tokens, window.flops = {}, {}, {}, {}
  return window
end

function SpeedMonitor:setup()
  self.window, self.eval_seconds = empty_window(self.options.window_size), 0
end

---@param state etude.State
function SpeedMonitor:fit_start(state)
  local size = self.options.window_size
  if self.window.size ~= size or self.window.last_batch ~= state.timestamp.batch then
    self.window = empty_window(size)
  end
end

---As a float, because a large run passes 2^63 operations.
---@param state etude.State
---@return number
local function flops_of_batch(state)
  local model = state.model --[[@as table]]
  if not model.flops_per_batch then
    return 0
  end
  local flops = type(model.flops_per_batch) == "function" and model:flops_per_batch(state.batch)
  if type(flops) ~= "number" then
    etude.fail(
      "%s:flops_per_batch must be a method that takes a batch and returns a number",
      model.class_name
    )
  end
  return etude.dist.all_reduce(state.is_filler and 0.0 or 1.0 * flops)
end

---@param values table<string, number>
---@param what string
---@param rate number Of all ranks together.
local function add_rate(values, what, rate)
  values["throughput/" .. what .. "_per_sec"] = rate
  values["throughput/device/" .. what .. "_per_sec"] = rate / etude.dist.size()
end

---@param values table<string, number> Where the rates are put.
---@param now etude.Timestamp
---@param slot integer Where the window holds the totals of `size` batches ago.
function SpeedMonitor:_add_rates(values, now, slot)
  local window = self.window
  local seconds = now.total_wct - window.seconds[slot]
  local samples = (now.sample - window.samples[slot]) / seconds
  add_rate(values, "batches", window.size / seconds)
  add_rate(values, "samples", samples)
  if now.batch_in_epoch >= window.size then
    values["throughput/step"] = samples
  end

  local tokens = (now.token - window.tokens[slot]) / seconds
  if tokens > 0 then
    add_rate(values, "tokens", tokens)
  end
  local flops = (window.total_flops - window.flops[slot]) / seconds
  if flops > 0 then
    local peak = self.options.gpu_flops_available
    add_rate(values, "flops", flops)
    values["throughput/device/mfu"] = peak and flops / etude.dist.size() / peak
  end
end

---@param state etude.State
---@param logger etude.Logger
function SpeedMonitor:batch_end(state, logger)
  local now, window = state.timestamp, self.window
  local seconds, unit = now.total_wct, time_unit.SECONDS_IN[self.options.time_unit]
  local values = {
    ["time/train"] = seconds / unit,
    ["time/val"] = self.eval_seconds / unit,
    ["time/total"] = (seconds + self.eval_seconds) / unit,
  }

  window.total_flops = window.total_flops + flops_of_batch(state)
  local slot = window.batches % window.size + 1
  if window.batches >= window.size and seconds > window.seconds[slot] then
    self:_add_rates(values, now, slot)
  end
  window.seconds[slot], window.flops[slot] = seconds, window.total_flops
  window.samples[slot], window.tokens[slot] = now.sample, now.token
  window.batches, window.last_batch = window.batches + 1, now.batch
  logger:log_metrics(values)
end

---@param state etude.State
---@param logger etude.Logger
function SpeedMonitor:epoch_end(state, logger)
  local epoch = state.previous_timestamp
  logger:log_metrics({
    ["throughput/epoch"] = epoch.sample_in_epoch / epoch.epoch_wct,
    wall_clock_train = epoch.total_wct,
  })
end

---@param state etude.State
function SpeedMonitor:eval_end(state)
  self.eval_seconds = self.eval_seconds + state.eval_timestamp.total_wct
end

return SpeedMonitor
