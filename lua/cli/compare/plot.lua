---Final quality against training time, as one SVG file. It has no style sheet, which some pages
---strip, and a background of its own, so that it reads on a dark page too.
local axis = require("etude.cli.report.axis")
local bounds = require("etude.cli.compare.bounds")
local one_line = require("etude.logging.text").one_line
local style = require("etude.cli.report.style")
local text = require("etude.cli.report.text")
local wording = require("etude.cli.compare.wording")

local plot = {}

local WIDTH, MARGIN = 780, 20
local LEFT, RIGHT, TOP, BOTTOM = 72, WIDTH - 28, 62, 360
local PADDING, ROOM_AFTER_LAST_RUN = 8, 1.04
local LEGEND_TOP, LEGEND_ROW, LEGEND_NAME = BOTTOM + 66, 21, MARGIN + 34
local LEGEND_TIME, LEGEND_SPEED_UP = 350, 535
local LONGEST_NAME, LONGEST_TITLE = 40, 48
local INK, FAINT, RULE = "#1b2230", "#5d6778", "#e3e6ec"

---@class etude.cli.Canvas
---@field parts string[]
---@field x_axis etude.cli.Axis
---@field y_axis etude.cli.Axis
local Canvas = {}
Canvas.__index = Canvas

---@param format string
---@param ... any
function Canvas:add(format, ...)
  self.parts[#self.parts + 1] = format:format(...)
end

---@param raw string
---@return string
local function escape(raw)
  return (text.escape(raw):gsub("\xEF\xBF[\xBE\xBF]", "\u{FFFD}")) -- XML has no such characters
end

---@param x number
---@param y number
---@param content string Plain text.
---@param attributes? string
function Canvas:write(x, y, content, attributes)
  self:add('<text x="%.1f" y="%.1f" %s>%s</text>', x, y, attributes or "", escape(content))
end

---@param seconds number
---@return number
function Canvas:x(seconds)
  return LEFT + self.x_axis.share(seconds) * (RIGHT - LEFT)
end

---@param quality number
---@return number
function Canvas:y(quality)
  return BOTTOM - PADDING - self.y_axis.share(quality) * (BOTTOM - TOP - 2 * PADDING)
end

---Cuts out the middle, since the end of a name often tells it from the others.
---@param raw string
---@param most integer Characters.
---@return string
local function shortened(raw, most)
  local name = one_line(raw)
  if utf8.len(name) <= most then
    return name
  end
  return name:sub(1, utf8.offset(name, most // 3) - 1)
    .. "…"
    .. name:sub(utf8.offset(name, most // 3 - most))
end

---@param comparison etude.cli.Comparison
---@return etude.cli.Canvas
local function new_canvas(comparison)
  local latest, low, high = 0, math.huge, -math.huge
  local qualities = { comparison.target.overall }
  for _, entry in ipairs(comparison.entries) do
    for _, run in ipairs(entry.runs) do
      latest, qualities[#qualities + 1] = math.max(latest, run.seconds), run.quality
    end
  end
  for _, quality in ipairs(qualities) do
    if bounds.is_finite(quality) then
      low, high = math.min(low, quality), math.max(high, quality)
    end
  end
  return setmetatable({
    parts = {},
    x_axis = axis.time(latest * ROOM_AFTER_LAST_RUN),
    y_axis = low <= high and axis.rounded(low + 0.0, high + 0.0) or axis.linear(0, 1),
  }, Canvas)
end

function Canvas:draw_axes()
  for _, tick in ipairs(self.y_axis.ticks) do
    local y = self:y(tick.value)
    self:add('<path d="M%d %.1fH%d" stroke="%s"/>', LEFT, y, RIGHT, RULE)
    self:write(LEFT - 8, y + 4, tick.label, 'text-anchor="end"')
  end
  self:add('<path d="M%d %dH%d" stroke="%s"/>', LEFT, BOTTOM, RIGHT, FAINT)
  for _, tick in ipairs(self.x_axis.ticks) do
    self:add('<path d="M%.1f %dv4" stroke="%s"/>', self:x(tick.value), BOTTOM, FAINT)
    self:write(self:x(tick.value), BOTTOM + 18, tick.label, 'text-anchor="middle"')
  end
  local caption = "training time, without evaluation"
  self:write((LEFT + RIGHT) / 2, BOTTOM + 37, caption, 'text-anchor="middle"')
end

---@param target number
function Canvas:draw_target(target)
  if bounds.is_finite(target) then
    local y = self:y(target)
    self:add('<path d="M%d %.1fH%d" stroke="%s" stroke-dasharray="5 4"/>', LEFT, y, RIGHT, INK)
    self:write(LEFT + 2, y - 6, "target " .. wording.quality(target), ('fill="%s"'):format(INK))
  end
end

---A line breaks at a length whose mean is not finite.
---@param curve etude.cli.Summary[]
---@return etude.cli.Summary[][]
local function stretches_of(curve)
  local points, stretches = table.move(curve, 1, #curve, 1, {}), { {} }
  table.sort(points, function(a, b)
    return a.seconds < b.seconds
  end)
  for _, point in ipairs(points) do
    if bounds.is_finite(point.quality) then
      table.insert(stretches[#stretches], point)
    else
      stretches[#stretches + 1] = {}
    end
  end
  return stretches
end

---@param stretch etude.cli.Summary[]
---@return string line Through the means.
---@return string band Out along the highest seeds, and back along the lowest.
function Canvas:trace(stretch)
  local means, edge = {}, {}
  for index, point in ipairs(stretch) do
    local x, low, high = self:x(point.seconds), math.huge, -math.huge
    for _, run in ipairs(point.runs) do
      low, high = math.min(low, run.quality), math.max(high, run.quality)
    end
    means[index] = ("%.1f,%.1f"):format(x, self:y(point.quality))
    edge[index] = ("%.1f,%.1f"):format(x, self:y(high))
    edge[2 * #stretch + 1 - index] = ("%.1f,%.1f"):format(x, self:y(low))
  end
  return table.concat(means, " "), table.concat(edge, " ")
end

---@param entry etude.cli.Entry
---@param number integer
---@return string attributes
local function stroke_of(entry, number)
  local colour, _, dashes = style.stroke(number)
  local format = 'fill="none" stroke="%s" stroke-width="%s" stroke-dasharray="%s"'
  return format:format(colour, entry.whole and 1.2 or 2.2, dashes)
end

---@param entry etude.cli.Entry
---@param number integer
---@param target number
function Canvas:draw_entry(entry, number, target)
  local colour = style.stroke(number)
  self:add('<g fill="%s"><title>%s</title>', colour, escape(entry.name))
  for _, stretch in ipairs(stretches_of(entry.curve)) do
    local line, band = self:trace(stretch)
    self:add('<polygon points="%s" opacity="%s"/>', band, entry.whole and 0.06 or 0.15)
    self:add('<polyline points="%s" %s/>', line, stroke_of(entry, number))
    for _, point in ipairs(stretch) do
      local x, y = self:x(point.seconds), self:y(point.quality)
      self:add('<circle cx="%.1f" cy="%.1f" r="%s"/>', x, y, entry.whole and 2.4 or 3.4)
    end
  end
  for _, run in ipairs(entry.runs) do
    if bounds.is_finite(run.quality) then
      local x, y = self:x(run.seconds), self:y(run.quality)
      self:add('<circle cx="%.1f" cy="%.1f" r="1.7" opacity="0.5"/>', x, y)
    end
  end
  local time = entry.time.overall
  if time.low == time.high then
    local ring = '<circle cx="%.1f" cy="%.1f" r="6" fill="none" stroke="%s" stroke-width="1.5"/>'
    self:add(ring, self:x(time.low), self:y(target), colour)
  end
  self:add("</g>")
end

---@param entries etude.cli.Entry[]
function Canvas:draw_legend(entries)
  local ink = ('fill="%s"'):format(INK)
  self:write(LEGEND_TIME, LEGEND_TOP, "time to target")
  self:write(LEGEND_SPEED_UP, LEGEND_TOP, "speed-up (over seeds)")
  for number, entry in ipairs(entries) do
    local y, spread = LEGEND_TOP + number * LEGEND_ROW, wording.speed_up_spread(entry.speed_up)
    local speed_up = wording.speed_up(entry.speed_up.overall)
      .. (spread == "-" and "" or (" (%s)"):format(spread))
    self:add('<path d="M%d %dh26" %s/>', MARGIN, y - 4, stroke_of(entry, number))
    self:write(LEGEND_NAME, y, shortened(entry.name, LONGEST_NAME), ink)
    self:write(LEGEND_TIME, y, wording.time(entry.time.overall), ink)
    self:write(LEGEND_SPEED_UP, y, number == 1 and "baseline" or speed_up, ink)
  end
end

---@param comparison etude.cli.Comparison
---@return string
function plot.render(comparison)
  local canvas, entries, metric = new_canvas(comparison), comparison.entries, comparison.metric
  local height = LEGEND_TOP + #entries * LEGEND_ROW + MARGIN
  local title = ("Final %s against training time"):format(shortened(metric.name, LONGEST_TITLE))
  canvas:add(
    '<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %d %d" role="img" '
      .. 'font-family="Helvetica, Arial, sans-serif" font-size="12" fill="%s">',
    WIDTH,
    height,
    WIDTH,
    height,
    FAINT
  )
  canvas:add('<title>%s</title><rect width="100%%" height="100%%" fill="#fff"/>', escape(title))
  canvas:write(MARGIN, 28, title, ('font-size="15" font-weight="bold" fill="%s"'):format(INK))
  local key =
    "%s is better. A small dot is a whole run, a line joins means, and a band spans the seeds."
  canvas:write(MARGIN, 46, key:format(metric.sign == 1 and "Higher" or "Lower"))

  canvas:draw_axes()
  canvas:draw_target(comparison.target.overall)
  for number = #entries, 1, -1 do -- ablations go behind
    canvas:draw_entry(entries[number], number, comparison.target.overall)
  end
  canvas:draw_legend(entries)
  canvas:add("</svg>\n")
  return table.concat(canvas.parts, "\n")
end

return plot
