---`etude compare`: how much sooner each recipe reaches the quality of a baseline.
local engine = require("etude.cli.engine")
local failure = require("etude.cli.failure")

local compare = { summary = "Measure how soon recipes reach the quality of a baseline." }

local MOST_SEEDS = 1000

---@class etude.cli.CompareOptions
---@field recipes string[]
---@field names? string[]
---@field lengths number[]
---@field baseline_lengths? number[]
---@field seeds integer
---@field metric? string
---@field better? "higher"|"lower"
---@field target? number
---@field ablate? boolean
---@field stored? boolean
---@field output string
---@field device? string
---@field threads? integer

---@param text string
---@return string[]
local function split(text)
  local items = {}
  for item in (text .. ","):gmatch("%s*(.-)%s*,") do
    items[#items + 1] = item
  end
  return items
end

---@param text string
---@return number?
---@return string? problem
local function read_number(text)
  local number = tonumber(text)
  if number and math.abs(number) < math.huge then
    return number + 0.0
  end
  return nil, ("'%s' is not a number"):format(text)
end

---@param text string
---@return number[]? lengths In rising order, each once.
---@return string? problem
local function read_lengths(text)
  local lengths, seen = {}, {}
  for _, item in ipairs(split(text)) do
    local length = read_number(item)
    if not length or length <= 0 then
      return nil, ("lengths are numbers above 0, as in 0.25,0.5,1, but one is '%s'"):format(item)
    end
    lengths[#lengths + 1] = not seen[length] and length or nil
    seen[length] = true
  end
  table.sort(lengths)
  return lengths
end

---@param parser table
function compare.declare(parser)
  parser
    :argument("recipes", "The baseline, then the others. Each is a .lua file and its arguments.")
    :argname("RECIPE")
    :args("+")
  parser:option("--names", "One for each recipe, for the table."):argname("A,B"):convert(split)
  parser
    :option("--lengths", "Schedule lengths, as shares of a recipe's own.", "0.25,0.5,1")
    :argname("L,L")
    :convert(read_lengths)
  parser
    :option("--baseline-lengths", "Those of the baseline, if they differ.")
    :argname("L,L")
    :convert(read_lengths)
  parser
    :option("--seeds", "How many, counting from seed 0.", "3")
    :argname("N")
    :convert(engine.whole_number("--seeds", 1))
  parser:option("--metric", "The final metric that is quality."):argname("LABEL/NAME")
  parser:option("--better", "Which way, unless its name tells."):choices({ "higher", "lower" })
  parser
    :option("--target", "The quality to reach. Default: the baseline's at full length.")
    :argname("Q")
    :convert(read_number)
  parser:flag("--ablate", "Also run each recipe without each of its algorithms.")
  parser:flag("--stored", "Run nothing, and report the results that the folder has.")
  parser:option("-o --output", "Keeps the results and the plot.", "comparison"):argname("FOLDER")
  engine.declare(parser)
end

---@param options etude.cli.CompareOptions
---@param host etude.cli.Host
---@return etude.cli.Runner
local function new_runner(options, host)
  local facts = engine.start(options).info()
  if options.seeds > MOST_SEEDS then
    failure.usage(("--seeds says how many there are, and is at most %d"):format(MOST_SEEDS))
  elseif options.output == "" then
    failure.usage("-o needs the name of a folder")
  end
  local variants = require("etude.cli.compare.recipes").read(options.recipes, options.names)
  for index, variant in ipairs(variants) do
    variant.lengths = index == 1 and options.baseline_lengths or options.lengths
  end
  return require("etude.cli.compare.runner")({
    plan = require("etude.cli.compare.plan")(variants, options.seeds),
    store = require("etude.cli.compare.store")(options.output, facts),
    metric = require("etude.cli.compare.metric")(options.metric, options.better),
    host = host,
    ablate = options.ablate,
  })
end

---@param runner etude.cli.Runner
---@param jobs etude.cli.Job[]
---@param target? number
local function publish(runner, jobs, target)
  local write, store = require("etude.native").write_whole_file, runner.store
  local comparison = require("etude.cli.compare.comparison").of(runner, target)
  io.write(require("etude.cli.compare.summary").render(comparison))
  io.flush()

  local sheet, plot = store.folder .. "/runs.csv", store.folder .. "/plot.svg"
  write(sheet, require("etude.cli.compare.sheet").render(jobs, store.facts.threads))
  write(plot, require("etude.cli.compare.plot").render(comparison))
  io.stderr:write(("wrote %s and %s\n"):format(sheet, plot))
end

---@param options etude.cli.CompareOptions
---@param host etude.cli.Host
function compare.execute(options, host)
  local runner = new_runner(options, host)
  runner:recall()
  if not options.stored then
    runner:run_missing()
  end

  local jobs, done, failed = {}, 0, 0
  for _, variant in ipairs(runner.plan.variants) do
    for _, job in ipairs(runner.plan:jobs_of(variant)) do
      jobs[#jobs + 1] = job
      done, failed = done + (job.result and 1 or 0), failed + (job.problem and 1 or 0)
    end
  end
  if done > 0 then
    publish(runner, jobs, options.target)
  end
  if failed > 0 then
    local problem = "%d of %d runs failed; their logs are in %s/logs, and a rerun tries them again"
    failure.fail(problem:format(failed, #jobs, runner.store.folder))
  elseif done == 0 then
    local problem = "%s has no results of these recipes, arguments and lengths, at --threads %d"
    failure.fail(problem:format(runner.store.folder, runner.store.facts.threads))
  end
end

return compare
