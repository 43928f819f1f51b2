---All the runs of a comparison as CSV, with every final metric.
local Metric = require("etude.cli.compare.metric")
local native = require("etude.native")
local tables = require("etude.tables")
local text = require("etude.logging.text")

local sheet = {}

local SETTINGS = "name,recipe,arguments,without,length,seed,threads,status,error"
local MEASURES = { "steps", "seconds", "cpu_seconds", "process_seconds" }

---@param job etude.cli.Job
---@param threads integer
---@param metric_names string[]
---@return string
local function row_of(job, threads, metric_names)
  local variant, result = job.variant, job.result
  local cells = {
    text.csv_cell(variant.name),
    text.csv_cell(variant.path),
    text.csv_cell(table.concat(variant.arguments, " ")),
    text.csv_cell(variant.without or ""),
    ("%.12g"):format(job.length),
    job.seed,
    threads,
    result and "done" or job.problem and "failed" or "missing",
    text.csv_cell(job.problem or ""),
  }
  for _, name in ipairs(MEASURES) do
    cells[#cells + 1] = result and ("%.12g"):format(math.floor(result[name] * 1e6 + 0.5) / 1e6)
      or ""
  end
  local values = result and Metric.all_of(result) or {}
  for _, name in ipairs(metric_names) do
    cells[#cells + 1] = values[name] and native.log_number(values[name]) or ""
  end
  return table.concat(cells, ",")
end

---@param jobs etude.cli.Job[]
---@param threads integer
---@return string
function sheet.render(jobs, threads)
  local seen = {}
  for _, job in ipairs(jobs) do
    seen = tables.merge(seen, job.result and Metric.all_of(job.result) or {})
  end
  local metric_names, heading = tables.sorted_keys(seen), { SETTINGS, table.unpack(MEASURES) }
  for _, name in ipairs(metric_names) do
    heading[#heading + 1] = text.csv_cell(name)
  end

  local lines = { table.concat(heading, ",") }
  for _, job in ipairs(jobs) do
    lines[#lines + 1] = row_of(job, threads, metric_names)
  end
  return table.concat(lines, "\n") .. "\n"
end

return sheet
