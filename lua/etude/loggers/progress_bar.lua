---Progress on standard error: a line that is redrawn on a terminal, and plain lines elsewhere.
local defaults = require("etude.trainer.defaults")
local etude = require("etude")
local tables = require("etude.tables")

local REDRAW_SECONDS, PLAIN_SECONDS = 0.1, 10
local KEEP_SECONDS = 1 -- quicker epochs share one line of a terminal
local NARROWEST_BAR, WIDEST_BAR = 8, 30
local ERASE_LINE = "\r\27[K"
local FIRST_WIDE_CHARACTER = 0x1100

---How far one epoch or evaluation has come.
---@class etude.Progress
---@field label? string An evaluator's.
---@field epoch? string
---@field batch integer
---@field length? integer

---What one line says.
---@class etude.ProgressLine
---@field progress etude.Progress
---@field fraction? number
---@field rate? string
---@field time? string
---@field values string[]

---Replaces what could command a terminal: control characters, and bytes that are not UTF-8.
---@param text any
---@return string
local function printable(text)
  text = tostring(text)
  if not utf8.len(text) then
    text = text:gsub("[\128-\255]", "?")
  end
  return (text:gsub("[\0-\31\127]", "?"):gsub("\194[\128-\159]", "?"))
end

---Errs on the wide side, since a line that wraps cannot be redrawn.
---@param text string
---@param limit? integer
---@return integer width
---@return string fitting As much of the text as fits in the limit.
local function measure(text, limit)
  local width = 0
  for position, code in utf8.codes(text) do
    local wider = width + (code < FIRST_WIDE_CHARACTER and 1 or 2)
    if limit and wider > limit then
      return width, text:sub(1, position - 1)
    end
    width = wider
  end
  return width, text
end

---@param seconds number
---@return string
local function format_time(seconds)
  local minutes, rest = seconds // 60, seconds % 60 // 1
  if minutes < 60 then
    return ("%.0f:%02.0f"):format(minutes, rest)
  end
  return ("%.0f:%02.0f:%02.0f"):format(minutes // 60, minutes % 60, rest)
end

---@param samples integer
---@param seconds number
---@return string?
local function format_rate(samples, seconds)
  if samples <= 0 or seconds <= 0 then
    return nil
  end
  local rate, prefix = samples / seconds, ""
  for _, larger in ipairs({ "k", "M", "G" }) do
    if rate >= 999.5 then
      rate, prefix = rate / 1000, larger
    end
  end
  return ("%.3g%s"):format(rate, prefix)
end

---@param seconds number Spent on the part that is done.
---@param done number
---@param left number
---@return string
local function format_pace(seconds, done, left)
  if done > 0 and left > 0 then
    return format_time(seconds * left / done + 0.5) .. " left"
  end
  return "in " .. format_time(seconds + 0.5)
end

---@param values string[]
---@param metrics? table<string, any> Only numbers are shown.
---@return string[] values
local function add_metrics(values, metrics)
  metrics = metrics or {}
  for _, name in ipairs(tables.sorted_keys(metrics)) do
    if type(metrics[name]) == "number" then
      values[#values + 1] = ("%s %.4g"):format(printable(name), metrics[name])
    end
  end
  return values
end

---@param line etude.ProgressLine
---@param terse boolean Whether to write units as time strings do, and leave the share to the bar.
---@return string place What stands before the bar.
---@return string figures
local function compose(line, terse)
  local progress, gap = line.progress, terse and " " or "  "
  local place = ("%s%s%s %d%s"):format(
    progress.label or (terse and "ep " or "epoch ") .. progress.epoch,
    gap,
    terse and "ba" or "batch",
    progress.batch,
    progress.length and "/" .. progress.length or ""
  )
  local figures = {}
  if line.fraction and not terse then
    figures[1] = ("%d%%"):format(math.floor(100 * line.fraction))
  end
  figures[#figures + 1] = line.rate and line.rate .. (terse and " sp/s" or " samples/s")
  figures[#figures + 1] = line.time
  table.move(line.values, 1, #line.values, #figures + 1, figures)
  return place, table.concat(figures, gap)
end

---Gives up long words first, then the bar, then the last figures.
---@param line etude.ProgressLine
---@param columns integer
---@return string
local function fit(line, columns)
  for _, terse in ipairs({ false, true }) do
    local place, figures = compose(line, terse)
    local room = columns - measure(place .. " [] " .. figures)
    if line.fraction and room >= NARROWEST_BAR then
      local width = math.min(room, WIDEST_BAR)
      local filled = math.floor(line.fraction * width)
      return ("%s [%s%s] %s"):format(place, ("="):rep(filled), (" "):rep(width - filled), figures)
    end
  end

  local text = table.concat({ compose(line, true) }, " ")
  if measure(text) > columns and #line.values > 0 then
    table.remove(line.values)
    return fit(line, columns)
  end
  return (select(2, measure(text, columns)))
end

---@return integer? columns Nil where a line cannot be redrawn.
local function terminal_columns()
  return os.getenv("TERM") ~= "dumb" and defaults.terminal_columns and defaults.terminal_columns()
    or nil
end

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
    io.stderr:write(table.concat({ compose(line, false) }, "  ") .. "\n")
  elseif keep then
    -- Results that stay are worth a second row.
    local values = table.move(line.values, 1, #line.values, 1, {})
    local text = fit(line, columns)
    local dropped = table.concat(values, " ", #line.values + 1)
    io.stderr:write(ERASE_LINE .. text .. (dropped ~= "" and "\n  " .. dropped or "") .. "\n")
  else
    -- A full row leaves the cursor about to wrap, so whatever else is printed starts a new line.
    local text = fit(line, columns)
    io.stderr:write(ERASE_LINE .. text .. (" "):rep(columns - measure(text)))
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
  self:_show({
    progress = self._training,
    fraction = fraction,
    rate = format_rate(
      timestamp.sample - began.timestamp.sample,
      timestamp.total_wct - began.timestamp.total_wct
    ),
    time = format_pace(now - began.time, fraction - began.fraction, 1 - fraction),
    values = add_metrics(add_metrics({}, { loss = loss and loss:item() }), state.train_metrics),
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
    rate = format_rate(timestamp.sample, timestamp.total_wct),
    time = format_pace(self._now() - self._evaluation_began, progress.batch, left),
    values = add_metrics({}, ended and state.eval_metrics[state.dataloader_label] or nil),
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
  local label = printable(state.dataloader_label)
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
