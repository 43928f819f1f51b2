---Gathers what a plan's runs have shown, for the table and the plot.
local Runner = require("etude.cli.compare.runner")
local analysis = require("etude.cli.compare.analysis")
local tables = require("etude.tables")

local comparison = {}

---@class etude.cli.Comparison
---@field metric etude.cli.Metric
---@field target etude.cli.Target
---@field entries etude.cli.Entry[]
---@field notes string[] What the reader must know about the runs.

---@param plan etude.cli.Plan
---@param metric etude.cli.Metric
---@return etude.cli.Entry[]
local function entries_of(plan, metric)
  local entries, by_variant = {}, {}
  for index, variant in ipairs(plan.variants) do
    local runs = {}
    for _, job in ipairs(plan:jobs_of(variant)) do
      local result = job.result
      runs[#runs + 1] = result
        and {
          length = job.length,
          seed = job.seed,
          seconds = result.seconds,
          steps = result.steps,
          quality = metric:of(result),
        }
    end
    local whole = by_variant[variant.whole]
    entries[index] = { name = variant.name, runs = runs, without = variant.without, whole = whole }
    by_variant[variant] = entries[index]
  end
  return entries
end

---@param plan etude.cli.Plan
---@param store etude.cli.Store
---@return string[]
local function notes_of(plan, store)
  local jobs, notes, builds, missing = plan:in_order(), {}, {}, 0
  for _, job in ipairs(jobs) do
    if job.result then
      builds[job.result.build] = true
    elseif job.problem then
      local note = "Failed: %s: %s (see %s)"
      notes[#notes + 1] = note:format(Runner.describe(job), job.problem, store:log_of(job))
    else
      missing = missing + 1
    end
  end
  if missing > 0 then
    notes[#notes + 1] = ("%d of the %d runs are missing."):format(missing, #jobs)
  end
  local names = tables.sorted_keys(builds)
  if #names > 1 then
    notes[#notes + 1] = ("The times come from different builds: %s."):format(
      table.concat(names, ", ")
    )
  end
  return notes
end

---@param lengths number[] The baseline's, in rising order.
---@return number
local function full_length(lengths)
  for _, length in ipairs(lengths) do
    if length == 1 then
      return length
    end
  end
  return lengths[#lengths]
end

---@param runner etude.cli.Runner At least one of its runs has a result.
---@param target? number
---@return etude.cli.Comparison
function comparison.of(runner, target)
  local plan, metric = runner.plan, runner.metric
  local entries = entries_of(plan, metric)
  local goal =
    { sign = metric.sign, full_length = full_length(plan.variants[1].lengths), target = target }
  return {
    metric = metric,
    target = analysis.complete(entries, goal),
    entries = entries,
    notes = notes_of(plan, runner.store),
  }
end

return comparison
