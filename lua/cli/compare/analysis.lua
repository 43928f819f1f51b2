---From the final qualities and times of runs to the time that each recipe takes to equal quality.
local bounds = require("etude.cli.compare.bounds")

local analysis = {}

---One finished run.
---@class etude.cli.Observation
---@field length number
---@field seed integer
---@field seconds number
---@field steps number
---@field quality number

---The runs of one length. Its `seconds`, `steps` and `quality` are means over their seeds.
---@class etude.cli.Summary
---@field length number
---@field runs etude.cli.Observation[]
---@field seconds number
---@field seconds_deviation? number
---@field steps number
---@field quality number
---@field quality_deviation? number

---A figure from the mean curves, and the same from each seed's runs alone.
---@class etude.cli.Estimate
---@field overall etude.cli.Bounds
---@field by_seed table<integer, etude.cli.Bounds>

---What an algorithm adds, seed by seed, at the longest length that both variants have.
---@class etude.cli.Effect
---@field speed_up etude.cli.Estimate
---@field added? etude.cli.Summary

---@class etude.cli.Entry
---@field name string
---@field runs etude.cli.Observation[]
---@field without? string
---@field whole? etude.cli.Entry The one that has that algorithm.
---@field curve etude.cli.Summary[] By rising length. This and the rest are filled in here.
---@field time etude.cli.Estimate
---@field speed_up etude.cli.Estimate Over the baseline.
---@field effect? etude.cli.Effect

---@class etude.cli.Target
---@field overall number
---@field by_seed table<integer, number>
---@field length? number The baseline's, unless the target was given.

---@param runs etude.cli.Observation[]
---@param field string
---@return number mean
---@return number? deviation The sample's standard deviation, if there are several.
local function describe(runs, field)
  local total, squares = 0, 0
  for _, run in ipairs(runs) do
    total = total + run[field]
  end
  local mean = total / #runs
  for _, run in ipairs(runs) do
    squares = squares + (run[field] - mean) ^ 2
  end
  return mean, #runs > 1 and math.sqrt(squares / (#runs - 1)) or nil
end

---@param runs etude.cli.Observation[]
---@param field "length"|"seed"
---@return table<number, etude.cli.Observation[]>
local function group_by(runs, field)
  local groups = {}
  for _, run in ipairs(runs) do
    groups[run[field]] = groups[run[field]] or {}
    table.insert(groups[run[field]], run)
  end
  return groups
end

---@param runs etude.cli.Observation[]
---@return etude.cli.Summary[]
local function curve_of(runs)
  local curve = {}
  for length, group in pairs(group_by(runs, "length")) do
    local summary = { length = length, runs = group, steps = (describe(group, "steps")) }
    summary.seconds, summary.seconds_deviation = describe(group, "seconds")
    summary.quality, summary.quality_deviation = describe(group, "quality")
    curve[#curve + 1] = summary
  end
  table.sort(curve, function(a, b)
    return a.length < b.length
  end)
  return curve
end

---Each seed is a comparison of its own, against the baseline's run with that seed.
---@param baseline etude.cli.Entry
---@param length number
---@return etude.cli.Target
local function target_from(baseline, length)
  local runs = group_by(baseline.runs, "length")[length] or {}
  local target = { overall = describe(runs, "quality"), by_seed = {}, length = length }
  for _, run in ipairs(runs) do
    target.by_seed[run.seed] = run.quality
  end
  return target
end

---@param entry etude.cli.Entry
---@param target etude.cli.Target
---@param sign 1|-1
---@return etude.cli.Estimate
local function time_of(entry, target, sign)
  local by_seed = {}
  for seed, runs in pairs(group_by(entry.runs, "seed")) do
    local own = not target.length and target.overall or target.by_seed[seed]
    by_seed[seed] = own and bounds.time_to(runs, own, sign)
  end
  return { overall = bounds.time_to(entry.curve, target.overall, sign), by_seed = by_seed }
end

---@param slower etude.cli.Estimate
---@param faster etude.cli.Estimate
---@return etude.cli.Estimate
local function ratio_of(slower, faster)
  local by_seed = {}
  for seed, time in pairs(faster.by_seed) do
    by_seed[seed] = slower.by_seed[seed] and bounds.ratio(slower.by_seed[seed], time)
  end
  return { overall = bounds.ratio(slower.overall, faster.overall), by_seed = by_seed }
end

---@param whole etude.cli.Entry
---@param ablated etude.cli.Entry
---@return etude.cli.Effect
local function effect_of(whole, ablated)
  local differences = {}
  for _, with in ipairs(whole.runs) do
    for _, without in ipairs(ablated.runs) do
      if with.length == without.length and with.seed == without.seed then
        local difference = { length = with.length, seed = with.seed }
        for _, field in ipairs({ "seconds", "steps", "quality" }) do
          difference[field] = with[field] - without[field]
        end
        differences[#differences + 1] = difference
      end
    end
  end
  local curve = curve_of(differences)
  return { speed_up = ratio_of(ablated.time, whole.time), added = curve[#curve] }
end

---Fills in the entries.
---@param entries etude.cli.Entry[] The baseline first, and each whole before its ablations.
---@param goal { sign: 1|-1, full_length: number, target?: number }
---@return etude.cli.Target
function analysis.complete(entries, goal)
  local target = goal.target and { overall = goal.target, by_seed = {} }
    or target_from(entries[1], goal.full_length)
  for _, entry in ipairs(entries) do
    entry.curve = curve_of(entry.runs)
    entry.time = time_of(entry, target, goal.sign)
    entry.speed_up = ratio_of(entries[1].time, entry.time)
    entry.effect = entry.whole and effect_of(entry.whole, entry)
  end
  return target
end

return analysis
