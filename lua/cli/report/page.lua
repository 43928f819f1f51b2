---Lays out the report: the runs, their final values, the charts by group, the hyperparameters.
local axis = require("etude.cli.report.axis")
local chart = require("etude.cli.report.chart")
local sheets = require("etude.cli.report.sheets")
local style = require("etude.cli.report.style")
local tables = require("etude.tables")
local text = require("etude.cli.report.text")

local page = {}

local MAIN, OTHER, CLOCK = "Loss and metrics", "Monitors", "Clock"

---A family of metrics larger than this, such as a norm for each layer, gets a folded group.
local MOST_IN_FAMILY = 9

local HEAD = [[
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s</title>
<style>
%s</style>
</head>
<body>
<h1>%s</h1>]]

local AXIS_CHOICE = [[
<span class="along">
<label><input type="radio" name="along" id="step" checked>by step</label>
<label><input type="radio" name="along" id="time">by training time</label>
</span>]]

local FOOT = [[
</main>
<footer>In a long series the line is the mean of neighbouring values, and the pale band holds their
extremes. A cross above a chart marks values that are not finite.</footer>
</body>
</html>
]]

---@param name string
---@return string
local function family_of(name)
  return name:match("^[^/]+") or name
end

---@param runs etude.cli.Run[]
---@return table<string, string[]> groups The names of the metrics, by the group's title.
local function group_metrics(runs)
  local all, sizes = {}, {}
  for _, run in ipairs(runs) do
    all = tables.merge(all, run.series)
  end
  for name in pairs(all) do
    sizes[family_of(name)] = (sizes[family_of(name)] or 0) + 1
  end

  local groups = {}
  for _, name in ipairs(tables.sorted_keys(all)) do
    local family = family_of(name)
    local title = sizes[family] > MOST_IN_FAMILY and family .. "/" or OTHER
    if family == "loss" or family == "metrics" then
      title = MAIN
    elseif family == "time" then
      title = CLOCK
    end
    groups[title] = groups[title] or {}
    table.insert(groups[title], name)
  end
  return groups
end

---@param curve etude.cli.Curve
---@return string
local function non_finite_note(curve)
  local series = curve.series
  for _, bucket in ipairs(series.buckets) do
    local first = bucket.non_finite
    if first then
      local others = series.non_finite - 1
      return ('<p class="%s">%s: %s at step %s%s</p>'):format(
        curve.class,
        text.escape(curve.name),
        text.number(first.value),
        text.number(first.step),
        others > 0 and (", and %s more not finite"):format(text.number(others)) or ""
      )
    end
  end
  return ""
end

---@param name string
---@param runs etude.cli.Run[]
---@param along { step: etude.cli.Axis, time: etude.cli.Axis }
---@return string
local function figure(name, runs, along)
  local curves, notes = {}, {}
  for number, run in ipairs(runs) do
    if run.series[name] then
      curves[#curves + 1] = { class = "run-" .. number, name = run.name, series = run.series[name] }
      notes[#curves] = non_finite_note(curves[#curves])
    end
  end
  local values, is_logarithmic = chart.value_axis(curves)
  return ("<figure><figcaption>%s%s</figcaption>\n%s\n%s\n%s</figure>"):format(
    text.escape(name),
    is_logarithmic and " <small>log scale</small>" or "",
    chart.draw(name, { field = "step", x = along.step, y = values }, curves),
    chart.draw(name, { field = "time", x = along.time, y = values }, curves),
    table.concat(notes)
  )
end

---@param title string
---@param content string HTML.
---@param is_open boolean
---@return string
local function section(title, content, is_open)
  local frame = "<details%s><summary><h2>%s</h2></summary>\n%s\n</details>"
  return frame:format(is_open and " open" or "", text.escape(title), content)
end

---@param runs etude.cli.Run[]
---@return string
local function controls(runs)
  local labels = {}
  for number, run in ipairs(runs) do
    local label = '<label class="run-%d"><input type="checkbox" id="show-%d" checked>%s</label>\n'
    labels[number] = label:format(number, number, sheets.key(number, run))
  end
  return "<nav>" .. table.concat(labels) .. AXIS_CHOICE .. "</nav>\n<main>"
end

---All charts share these, so that one moment is at the same place in each.
---@param runs etude.cli.Run[]
---@return { step: etude.cli.Axis, time: etude.cli.Axis }
local function shared_axes(runs)
  local first_step, last_step, last_time = math.huge, -math.huge, 0.0
  for _, run in ipairs(runs) do
    first_step = math.min(first_step, run.extent.first_step)
    last_step = math.max(last_step, run.extent.last_step)
    last_time = math.max(last_time, run.extent.last_time)
  end
  if first_step > last_step or first_step > 0 and first_step < last_step / 4 then
    first_step = 0
  end
  local steps = axis.linear(first_step + 0.0, math.max(last_step, first_step + 1) + 0.0, 1)
  return { step = steps, time = axis.time(last_time) }
end

---@param runs etude.cli.Run[]
---@return string
function page.render(runs)
  local title = text.escape(#runs == 1 and runs[1].name or #runs .. " runs")
  local groups, along = group_metrics(runs), shared_axes(runs)
  local parts = { HEAD:format(title, style.sheet(#runs), title), controls(runs) }

  ---@param group string
  ---@param is_open boolean
  local function add_charts(group, is_open)
    local figures = {}
    for index, name in ipairs(groups[group] or {}) do
      figures[index] = figure(name, runs, along)
    end
    if figures[1] then
      local content = '<div class="charts">' .. table.concat(figures, "\n") .. "</div>"
      parts[#parts + 1] = section(group, content, is_open)
    end
  end

  local shown = table.move(groups[MAIN] or {}, 1, #(groups[MAIN] or {}), 1, {})
  table.move(groups[OTHER] or {}, 1, #(groups[OTHER] or {}), #shown + 1, shown)
  add_charts(MAIN, true)
  parts[#parts + 1] = section("Final values", sheets.final_values(runs, shown), true)
  add_charts(OTHER, true)
  local hyperparameters = sheets.hyperparameters(runs)
  parts[#parts + 1] = hyperparameters and section("Hyperparameters", hyperparameters, true)
  for _, group in ipairs(tables.sorted_keys(groups)) do
    if group ~= MAIN and group ~= OTHER then
      add_charts(group, false)
    end
  end
  parts[#parts + 1] = FOOT
  return table.concat(parts, "\n")
end

return page
