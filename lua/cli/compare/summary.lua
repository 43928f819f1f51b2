---A comparison as tables of plain text.
local bounds = require("etude.cli.compare.bounds")
local one_line = require("etude.logging.text").one_line
local units = require("etude.cli.units")
local wording = require("etude.cli.compare.wording")

local summary = {}

---@param rows string[][] The heading first.
---@return string
local function aligned(rows)
  local widths, lines = {}, {}
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row) do
      row[column] = one_line(cell)
      widths[column] = math.max(widths[column] or 0, utf8.len(row[column]) or 0)
    end
  end
  for index, row in ipairs(rows) do
    for column, cell in ipairs(row) do
      row[column] = cell .. (" "):rep(widths[column] - utf8.len(cell))
    end
    lines[index] = table.concat(row, "  "):gsub(" +$", "")
  end
  return table.concat(lines, "\n")
end

---@param mean string
---@param deviation? number
---@param show fun(value: number): string
---@return string
local function with_deviation(mean, deviation, show)
  return deviation and bounds.is_finite(deviation) and mean .. " ± " .. show(deviation) or mean
end

---@param value number
---@return string
local function roughly(value)
  return ("%.2g"):format(value)
end

---@param comparison etude.cli.Comparison
---@return string
local function curves(comparison)
  local rows = { { "recipe", "length", "seeds", "steps", "time", comparison.metric.name } }
  for _, entry in ipairs(comparison.entries) do
    for index, point in ipairs(entry.curve) do
      rows[#rows + 1] = {
        index == 1 and entry.name or "",
        ("%g"):format(point.length),
        tostring(#point.runs),
        units.count(point.steps),
        with_deviation(units.seconds(point.seconds), point.seconds_deviation, units.seconds),
        with_deviation(wording.quality(point.quality), point.quality_deviation, roughly),
      }
    end
  end
  return aligned(rows)
end

---@param comparison etude.cli.Comparison
---@return string
local function goal(comparison)
  local metric, target = comparison.metric, comparison.target
  local origin = target.length and (", the baseline's mean at length %g"):format(target.length)
  return ("Target: %s %s or %s%s."):format(
    one_line(metric.name),
    wording.quality(target.overall),
    metric.sign == 1 and "higher" or "lower",
    origin or ""
  )
end

---@param comparison etude.cli.Comparison
---@return string
local function times(comparison)
  local rows = { { "recipe", "time to target", "over seeds", "speed-up", "over seeds" } }
  for index, entry in ipairs(comparison.entries) do
    rows[#rows + 1] = {
      entry.name,
      wording.time(entry.time.overall),
      wording.time_spread(entry.time),
      index == 1 and "baseline" or wording.speed_up(entry.speed_up.overall),
      index == 1 and "" or wording.speed_up_spread(entry.speed_up),
    }
  end
  return aligned(rows)
end

---@param added? etude.cli.Summary
---@return string ... The cells of its length, its quality and its time.
local function additions(added)
  if not added then
    return "-", "-", "-"
  end
  local quality = added.quality ~= added.quality and "nan" or ("%+.3g"):format(added.quality)
  local time = (added.seconds < 0 and "-" or "+") .. units.seconds(math.abs(added.seconds))
  return ("%g"):format(added.length),
    with_deviation(quality, added.quality_deviation, roughly),
    with_deviation(time, added.seconds_deviation, units.seconds)
end

---@param comparison etude.cli.Comparison
---@return string?
local function effects(comparison)
  local change = "change in " .. comparison.metric.name
  local rows = { { "recipe", "algorithm", "buys", "over seeds", "at length", change, "in time" } }
  for _, entry in ipairs(comparison.entries) do
    local effect = entry.effect
    rows[#rows + 1] = effect
      and {
        entry.whole.name,
        entry.without,
        wording.speed_up(effect.speed_up.overall),
        wording.speed_up_spread(effect.speed_up),
        additions(effect.added),
      }
  end
  return rows[2] and aligned(rows)
end

---@param entry etude.cli.Entry
---@return string?
local function advice_for(entry)
  local time = entry.time.overall
  for _, run in ipairs(entry.runs) do
    if not bounds.is_finite(run.quality) then
      return "ended with a metric that is not finite; a length with such a run reaches no target"
    end
  end
  for index = 2, #entry.curve do
    if entry.curve[index].seconds < entry.curve[index - 1].seconds then
      return "took less time at a longer length, so its times may be mostly noise"
    end
  end
  if time.low == 0 and time.high < math.huge then
    return "is past the target in its quickest runs; add a shorter length"
  elseif time.low > 0 and time.high == math.huge then
    return "stays short of the target; add a longer length"
  end
end

---@param comparison etude.cli.Comparison
---@return string?
local function notes(comparison)
  local lines = {}
  for _, entry in ipairs(comparison.entries) do
    local advice = advice_for(entry)
    lines[#lines + 1] = advice and ("%s %s."):format(one_line(entry.name), advice)
  end
  for _, note in ipairs(comparison.notes) do
    lines[#lines + 1] = one_line(note)
  end
  return lines[1] and table.concat(lines, "\n")
end

---@param comparison etude.cli.Comparison
---@return string
function summary.render(comparison)
  local sections = {}
  for _, render in ipairs({ curves, goal, times, effects, notes }) do
    sections[#sections + 1] = render(comparison)
  end
  return table.concat(sections, "\n\n") .. "\n"
end

return summary
