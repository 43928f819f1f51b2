---The words and figures of a progress bar, and how they fit in a line.
local tables = require("etude.tables")

local progress_line = {}

local NARROWEST_BAR, WIDEST_BAR = 8, 30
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
function progress_line.printable(text)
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
function progress_line.measure(text, limit)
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
function progress_line.format_rate(samples, seconds)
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
function progress_line.format_pace(seconds, done, left)
  if done > 0 and left > 0 then
    return format_time(seconds * left / done + 0.5) .. " left"
  end
  return "in " .. format_time(seconds + 0.5)
end

---@param values string[]
---@param metrics? table<string, any> Only numbers are shown.
---@return string[] values
function progress_line.add_metrics(values, metrics)
  metrics = metrics or {}
  for _, name in ipairs(tables.sorted_keys(metrics)) do
    if type(metrics[name]) == "number" then
      values[#values + 1] = ("%s %.4g"):format(progress_line.printable(name), metrics[name])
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

---For a log, where the width is no matter.
---@param line etude.ProgressLine
---@return string
function progress_line.plain(line)
  return table.concat({ compose(line, false) }, "  ")
end

---Gives up long words first, then the bar, then the last figures.
---@param line etude.ProgressLine
---@param columns integer
---@return string
function progress_line.fit(line, columns)
  for _, terse in ipairs({ false, true }) do
    local place, figures = compose(line, terse)
    local room = columns - progress_line.measure(place .. " [] " .. figures)
    if line.fraction and room >= NARROWEST_BAR then
      local width = math.min(room, WIDEST_BAR)
      local filled = math.floor(line.fraction * width)
      return ("%s [%s%s] %s"):format(place, ("="):rep(filled), (" "):rep(width - filled), figures)
    end
  end

  local text = table.concat({ compose(line, true) }, " ")
  if progress_line.measure(text) > columns and #line.values > 0 then
    table.remove(line.values)
    return progress_line.fit(line, columns)
  end
  return (select(2, progress_line.measure(text, columns)))
end

return progress_line
