---Draws one metric of several runs as SVG.
local axis = require("etude.cli.report.axis")
local text = require("etude.cli.report.text")

local chart = {}

local WIDTH, HEIGHT = 440, 240
local LEFT, RIGHT, TOP, BOTTOM = 54, WIDTH - 20, 22, HEIGHT - 26
local PADDING = 4
local MARKER_ROW = 9
local MOST_DOTS = 40

---Positive values whose peak is this many times their median would lie flat on a linear axis.
local LOGARITHMIC_RATIO = 20

---@class etude.cli.Curve
---@field class string Gives it the run's colour.
---@field name string The run's.
---@field series etude.cli.Series

---@class etude.cli.Frame
---@field field "step"|"time" What runs along the x axis.
---@field x etude.cli.Axis
---@field y etude.cli.Axis

---@param curves etude.cli.Curve[]
---@return etude.cli.Axis
---@return boolean is_logarithmic
function chart.value_axis(curves)
  local low, high, means = math.huge, -math.huge, {}
  for _, curve in ipairs(curves) do
    for _, bucket in ipairs(curve.series.buckets) do
      if bucket.finite > 0 then
        low, high = math.min(low, bucket.low.value), math.max(high, bucket.high.value)
        means[#means + 1] = bucket.mean.value
      end
    end
  end
  if #means == 0 then
    return { ticks = {}, share = math.abs }, false
  end

  table.sort(means)
  if low > 0 and high / LOGARITHMIC_RATIO > means[(#means + 1) // 2] then
    return axis.logarithmic(low, high), true
  end
  return axis.rounded(low + 0.0, high + 0.0), false
end

---@param frame etude.cli.Frame
---@param value number
---@return number
local function x_of(frame, value)
  return LEFT + frame.x.share(value) * (RIGHT - LEFT)
end

---@param frame etude.cli.Frame
---@param value number
---@return number
local function y_of(frame, value)
  return BOTTOM - PADDING - frame.y.share(value) * (BOTTOM - TOP - 2 * PADDING)
end

---@param frame etude.cli.Frame
---@param point etude.cli.Point
---@return string
local function place(frame, point)
  return ("%.1f %.1f"):format(x_of(frame, point[frame.field]), y_of(frame, point.value))
end

---@param curve etude.cli.Curve
---@param point etude.cli.Point
---@return string
local function tooltip(curve, point)
  local name, value = text.escape(curve.name), text.number(point.value)
  return ("<title>%s: %s at step %s</title>"):format(name, value, text.number(point.step))
end

---@param frame etude.cli.Frame
---@param parts string[]
local function draw_axes(frame, parts)
  for _, tick in ipairs(frame.y.ticks) do
    local y = y_of(frame, tick.value)
    parts[#parts + 1] = ('<path class="grid" d="M%d %.1fH%d"/>'):format(LEFT, y, RIGHT)
    parts[#parts + 1] = ('<text class="y" x="%d" y="%.1f">%s</text>'):format(
      LEFT - 6,
      y,
      tick.label
    )
  end
  parts[#parts + 1] = ('<path class="axis" d="M%d %dH%d"/>'):format(LEFT, BOTTOM, RIGHT)
  for _, tick in ipairs(frame.x.ticks) do
    local x = x_of(frame, tick.value)
    parts[#parts + 1] = ('<path class="axis" d="M%.1f %dv4"/>'):format(x, BOTTOM)
    parts[#parts + 1] = ('<text x="%.1f" y="%d">%s</text>'):format(x, BOTTOM + 17, tick.label)
  end
end

---A line breaks where nothing is finite, and where the clock was set back.
---@param series etude.cli.Series
---@return etude.cli.Bucket[][]
local function stretches_of(series)
  local stretches, previous = {}, nil
  for _, bucket in ipairs(series.buckets) do
    if bucket.finite > 0 then
      if not previous or previous.finite == 0 or previous.mean.step > bucket.mean.step then
        stretches[#stretches + 1] = {}
      end
      table.insert(stretches[#stretches], bucket)
    end
    previous = bucket
  end
  return stretches
end

---@param frame etude.cli.Frame
---@param series etude.cli.Series
---@return string line Through the means.
---@return string band Out along the highs, and back along the lows.
local function trace(frame, series)
  local lines, bands = {}, {}
  for index, stretch in ipairs(stretches_of(series)) do
    local means, highs, lows = {}, {}, {}
    for position, bucket in ipairs(stretch) do
      means[position], highs[position] = place(frame, bucket.mean), place(frame, bucket.high)
      lows[position] = place(frame, stretch[#stretch + 1 - position].low)
    end
    lines[index] = "M" .. table.concat(means, "L") .. "h0" -- so that a lone point shows
    bands[index] = "M" .. table.concat(highs, "L") .. "L" .. table.concat(lows, "L") .. "Z"
  end
  return table.concat(lines), table.concat(bands)
end

---@param frame etude.cli.Frame
---@param curve etude.cli.Curve
---@param parts string[]
local function draw_marks(frame, curve, parts)
  local buckets, marked_until = curve.series.buckets, -math.huge
  for _, bucket in ipairs(buckets) do
    local point = assert(bucket.non_finite or bucket.low)
    local x = x_of(frame, point[frame.field])
    if bucket.non_finite and math.abs(x - marked_until) >= MARKER_ROW then
      marked_until = x
      local cross = '<path class="non-finite" d="M%.1f %dm-3 -3l6 6m0 -6l-6 6">%s</path>'
      parts[#parts + 1] = cross:format(x, MARKER_ROW, tooltip(curve, point))
    elseif not bucket.non_finite and #buckets <= MOST_DOTS then
      local dot = '<circle cx="%.1f" cy="%.1f" r="2.6">%s</circle>'
      parts[#parts + 1] = dot:format(x, y_of(frame, point.value), tooltip(curve, point))
    end
  end
end

---@param title string
---@param frame etude.cli.Frame
---@param curves etude.cli.Curve[]
---@return string
function chart.draw(title, frame, curves)
  local opening = '<svg class="by-%s" viewBox="0 0 %d %d" role="img" aria-label="%s by %s">'
  local parts = { opening:format(frame.field, WIDTH, HEIGHT, text.escape(title), frame.field) }
  draw_axes(frame, parts)

  local lines = {}
  for _, curve in ipairs(curves) do
    local means, band = trace(frame, curve.series)
    if curve.series.bucket_points > 1 then
      parts[#parts + 1] = ('<path class="band %s" d="%s"/>'):format(curve.class, band)
    end
    local line = '<g class="%s"><path class="line" d="%s"><title>%s</title></path>'
    lines[#lines + 1] = line:format(curve.class, means, text.escape(curve.name))
    draw_marks(frame, curve, lines)
    lines[#lines + 1] = "</g>"
  end
  return table.concat(parts) .. table.concat(lines) .. "</svg>"
end

return chart
