---The page's tables, with a column for each run.
local Series = require("etude.cli.report.series")
local tables = require("etude.tables")
local text = require("etude.cli.report.text")
local units = require("etude.cli.units")

local sheets = {}

local ABSENT = "<small>&ndash;</small>"

---A run's line and name.
---@param number integer
---@param run etude.cli.Run
---@return string
function sheets.key(number, run)
  local key = '<svg class="key run-%d" viewBox="0 0 22 10"><path class="line" d="M2 5H20"/></svg>%s'
  return key:format(number, text.escape(run.name))
end

---@param label string
---@param runs etude.cli.Run[]
---@param cell_of fun(run: etude.cli.Run): string? Gives HTML.
---@param mark_differences? boolean
---@return string
local function row(label, runs, cell_of, mark_differences)
  local cells, first, differs = {}, cell_of(runs[1]), false
  for number, run in ipairs(runs) do
    local cell = cell_of(run)
    cells[number] = ('<td class="run-%d">%s</td>'):format(number, cell or ABSENT)
    differs = differs or cell ~= first
  end
  local opening = mark_differences and differs and '<tr class="differs">' or "<tr>"
  return ("%s<th>%s</th>%s</tr>"):format(opening, text.escape(label), table.concat(cells))
end

---@param runs etude.cli.Run[]
---@param rows string[]
---@return string
local function sheet(runs, rows)
  local heads = {}
  for number, run in ipairs(runs) do
    local head = '<th class="run-%d" title="%s">%s</th>'
    heads[number] = head:format(number, text.escape(run.path), sheets.key(number, run))
  end
  local frame = '<div class="sheet"><table><thead><tr><th></th>%s</tr></thead>\n<tbody>%s</tbody>'
  return frame:format(table.concat(heads), table.concat(rows, "\n")) .. "</table></div>"
end

---@param runs etude.cli.Run[]
---@param names string[] Of the metrics.
---@return string
function sheets.final_values(runs, names)
  local rows = {
    row("last step", runs, function(run)
      return text.number(run.steps)
    end),
    row("training time", runs, function(run)
      return units.seconds(run.seconds)
    end),
  }
  for _, name in ipairs(names) do
    rows[#rows + 1] = row(name, runs, function(run)
      local last = run.series[name] and run.series[name].last
      if last then
        local class = Series.is_finite(last.value) and "" or ' class="alert"'
        local cell = '<span%s title="at step %s">%s</span>'
        return cell:format(class, text.number(last.step), text.number(last.value))
      end
    end)
  end
  return sheet(runs, rows)
end

---@param value any As decoded from JSON.
---@return string
local function describe(value)
  if type(value) == "userdata" then
    return "null"
  elseif type(value) ~= "table" then
    return math.type(value) == "float" and ("%.15g"):format(value) or tostring(value)
  end
  local is_list, items = value[1] ~= nil, {}
  for index, key in ipairs(tables.sorted_keys(value)) do
    items[index] = (is_list and "" or key .. " = ") .. describe(value[key])
  end
  return "{" .. table.concat(items, ", ") .. "}"
end

---@param runs etude.cli.Run[]
---@return string? sheet Unless no run has any.
function sheets.hyperparameters(runs)
  local all, rows = {}, {}
  for _, run in ipairs(runs) do
    all = tables.merge(all, run.hyperparameters)
  end
  for index, name in ipairs(tables.sorted_keys(all)) do
    rows[index] = row(name, runs, function(run)
      local value = run.hyperparameters[name]
      return value ~= nil and text.escape(describe(value)) or nil
    end, true)
  end
  return rows[1] and sheet(runs, rows)
end

return sheets
