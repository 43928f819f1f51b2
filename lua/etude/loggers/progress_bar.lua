---Progress on standard error: a line that is redrawn on a terminal, and plain lines elsewhere.
local defaults = require("etude.trainer.defaults")
local etude = require("etude")
local progress_line = require("etude.logging.progress_line")

local REDRAW_SECONDS, PLAIN_SECONDS = 0.1, 10
local KEEP_SECONDS = 1 -- quicker epochs share one line of a terminal
local ERASE_LINE = "\r\27[K"

---@return integer? columns Nil where a line cannot be redrawn.
local function terminal_columns()
  return os.getenv("TERM") ~= "dumb" and defaults.terminal_columns and defaults.terminal_columns()
    or nil
end

---Shows on standard error how far each epoch and evaluation has come.
---@class etude.loggers.ProgressBar: etude.Listener
---@field private _now fun(): number
---@field private _interval number Seconds between draws.
---@field private _due number When to draw next.
---@field private _kept_at number When a line was last left standing.
---@field private _unreported boolean Whether training has gone on since then.
---@field private _training etude.Progress
---@field private _evaluation etude.Progress
---@field private _evaluation_began number
---@field private _fit_began { time: number, fraction: number, timestamp: etude.Timestamp }
---@overload fun(): etude.loggers.ProgressBar
local ProgressBar = etude.callback("ProgressBar")

function ProgressBar:setup()
  self._now, self._unreported = etude.now, false
  self._interval = terminal_columns() and REDRAW_SECONDS or PLAIN_SECONDS
end

---@private
---@param line etude.ProgressLine
---@param keep boolean Whether the line stays, or the next one replaces it.
function ProgressBar:_show(line, keep)
  local columns = terminal_columns()
  if not columns then
    io.stderr:write(progress_line.plain(line) .. "\n")
  elseif keep then
    -- Results that stay are worth a second row.
    local values = table.move(line.values, 1, #line.values, 1, {})
    local text = progress_line.fit(line, columns)
    local dropped = table.concat(values, " ", #line.values + 1)
    io.stderr:write(ERASE_LINE .. text .. (dropped ~= "" and "\n  " .. dropped or "") .. "\n")
  else
    -- A full row leaves the cursor about to wrap, so whatever else is printed starts a new line.
    local text = progress_line.fit(line, columns)
    io.stderr:write(ERASE_LINE .. text .. (" "):rep(columns - progress_line.measure(text)))
  end
  self._due = self._now() + self._interval
end

---The bar and the time left are those of the whole fit.
---@private
---@param state etude.State
---@param keep boolean
function ProgressBar:_show_training(state, keep)
  local began, timestamp, loss = self._fit_began, state.timestamp, state.loss
  local fraction, now = state:elapsed_duration(), self._now()
  local values = progress_line.add_metrics({}, { loss = loss and loss:item() })
  self:_show({
    progress = self._training,
    fraction = fraction,
    rate = progress_line.format_rate(
      timestamp.sample - began.timestamp.sample,
      timestamp.total_wct - began.timestamp.total_wct
    ),
    time = progress_line.format_pace(now - began.time, fraction - began.fraction, 1 - fraction),
    values = progress_line.add_metrics(values, state.train_metrics),
  }, keep)
  if keep then
    self._kept_at, self._unreported = now, false
  end
end

---@private
---@param state etude.State
---@param ended boolean
function ProgressBar:_show_evaluation(state, ended)
  local progress, timestamp = self._evaluation, state.eval_timestamp
  local length = ended and progress.batch or progress.length
  local left = math.max(0, (length or 0) - progress.batch)
  self:_show({
    progress = progress,
    fraction = length and (left > 0 and progress.batch / length or 1),
    rate = progress_line.format_rate(timestamp.sample, timestamp.total_wct),
    time = progress_line.format_pace(self._now() - self._evaluation_began, progress.batch, left),
    values = progress_line.add_metrics(
      {},
      ended and state.eval_metrics[state.dataloader_label] or nil
    ),
  }, ended)
end

---@param state etude.State
function ProgressBar:fit_start(state)
  local now = self._now()
  self._fit_began = { time = now, fraction = state:elapsed_duration(), timestamp = state.timestamp }
  self._due, self._kept_at = now + self._interval, now
  self:epoch_start(state) -- which is not raised if the fit begins in the middle of one
end

---@param state etude.State
function ProgressBar:epoch_start(state)
  local timestamp, last = state.timestamp, state.max_duration
  self._training = {
    epoch = (timestamp.epoch + 1) .. (last.unit == "ep" and "/" .. last.value or ""),
    batch = timestamp.batch_in_epoch,
    length = state.dataloader_len,
  }
end

---@param state etude.State
function ProgressBar:batch_end(state)
  local training = self._training
  training.batch, self._unreported = training.batch + 1, true
  if self._now() >= self._due then
    self:_show_training(state, false)
  end
end

---@param state etude.State
function ProgressBar:epoch_end(state)
  local is_plain = self._interval == PLAIN_SECONDS
  if self._unreported and (is_plain or self._now() - self._kept_at >= KEEP_SECONDS) then
    self:_show_training(state, true)
  end
end

---@param state etude.State
function ProgressBar:fit_end(state)
  if self._unreported then
    self:_show_training(state, true)
  end
end

---@param state etude.State
function ProgressBar:eval_start(state)
  self:fit_end(state) -- so that each result stands below the point of training that gave it
  local label = progress_line.printable(state.dataloader_label)
  self._evaluation = { label = label, batch = 0, length = state.dataloader_len }
  self._evaluation_began = self._now()
  self._due = self._evaluation_began + self._interval
end

---@param state etude.State
function ProgressBar:eval_batch_end(state)
  self._evaluation.batch = self._evaluation.batch + 1
  if self._now() >= self._due then
    self:_show_evaluation(state, false)
  end
end

---@param state etude.State
function ProgressBar:eval_end(state)
  self:_show_evaluation(state, true)
end

return ProgressBar
