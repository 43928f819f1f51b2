---Does the runs of a plan that its store lacks, one at a time, each in a process of its own.
local class = require("etude.class")
local etude = require("etude")
local files = require("etude.cli.compare.files")
local native = require("etude.native")
local one_line = require("etude.logging.text").one_line
local units = require("etude.cli.units")

local CANNOT_START, SIGNALLED = 127, 128
local MOST_LOG_BYTES = 1 << 20

---@class etude.cli.RunnerSettings
---@field plan etude.cli.Plan
---@field store etude.cli.Store
---@field metric etude.cli.Metric
---@field host etude.cli.Host
---@field ablate? boolean

---@class etude.cli.Runner: etude.Object, etude.cli.RunnerSettings
---@overload fun(settings: etude.cli.RunnerSettings): etude.cli.Runner
local Runner = class.new("Runner")

---@param settings etude.cli.RunnerSettings
function Runner:init(settings)
  self.plan, self.store, self.metric = settings.plan, settings.store, settings.metric
  self.host, self.ablate, self.warned = settings.host, settings.ablate, {}
end

---@param job etude.cli.Job
---@return string
function Runner.describe(job)
  return one_line(("%s, length %g, seed %d"):format(job.variant.name, job.length, job.seed))
end

---@param job etude.cli.Job
---@param result etude.cli.Result
function Runner:accept(job, result)
  job.result = result
  self.metric:check(result, job.variant.name)
  if self.ablate then
    self.plan:ablate(job.variant, result.algorithms)
  end
end

---Gives the jobs their stored results.
function Runner:recall()
  for _, variant in ipairs(self.plan.variants) do -- the list grows as ablations become known
    for _, job in ipairs(self.plan:jobs_of(variant)) do
      local result = not job.result and self.store:find(job)
      if result then
        self:accept(job, result)
      end
    end
  end
end

---@return etude.cli.Job? job
---@return integer number Its place among all, were they done first.
---@return integer count
function Runner:next_job()
  local jobs, first, settled = self.plan:in_order(), nil, 0
  for _, job in ipairs(jobs) do
    if job.result or job.problem then
      settled = settled + 1
    else
      first = first or job
    end
  end
  return first, settled + 1, #jobs
end

---@param path string
---@return string tail After a line end.
local function read_log(path)
  local file <close> = assert(io.open(path, "rb"))
  file:seek("set", math.max(file:seek("end") - MOST_LOG_BYTES, 0))
  return "\n" .. file:read("a")
end

---@param status integer
---@param outcome? etude.cli.Outcome
---@param log string
---@return string? problem
local function problem_of(status, outcome, log)
  if status > SIGNALLED then
    return ("it was ended by signal %d"):format(status - SIGNALLED)
  elseif status ~= 0 then
    local message = status == CANNOT_START and "etude could not be started again" or nil
    for line in log:gmatch("\netude: ([^\n]*)") do
      message = line:find("^warning: ") and message or line
    end
    return message or ("it ended with status %d"):format(status)
  elseif not outcome then
    return "the recipe ran to its end without completing a fit"
  elseif #outcome.evaluations == 0 then
    return "the recipe evaluates nothing after its last fit; give the Trainer an eval_dataloader"
  end
end

---@param job etude.cli.Job
---@return integer status
---@return etude.cli.Outcome? outcome
function Runner:launch(job)
  local variant, store = job.variant, self.store
  files.remove_tree(store.scratch)
  files.write_json(
    store.scratch .. "/request.json",
    { digest = variant.digest, length = job.length, without = variant.without }
  )
  native.write_whole_file(store:log_of(job), "")
  local status = self.host.run_process(
    store:log_of(job),
    self.host.command,
    "run",
    "--device=" .. store.facts.device,
    "--threads=" .. store.facts.threads,
    "--seed=" .. job.seed,
    "--trial=" .. store.scratch,
    "--",
    variant.path,
    table.unpack(variant.arguments)
  )
  local outcome = files.read_json(store.scratch .. "/outcome.json")
  files.remove_tree(store.scratch)
  return status, outcome
end

---A warning such as that a surgery matched nothing explains a result, but once is enough.
---@param log string
function Runner:pass_on_warnings(log)
  for warning in log:gmatch("\n(etude: warning: [^\n]*)") do
    if not self.warned[warning] then
      self.warned[warning] = true
      io.stderr:write(one_line(warning), "\n")
    end
  end
end

---@param job etude.cli.Job
function Runner:run(job)
  local start = etude.now()
  local status, outcome = self:launch(job)
  local log = read_log(self.store:log_of(job))
  self:pass_on_warnings(log)
  job.problem = problem_of(status, outcome, log)
  if job.problem then
    io.stderr:write("  failed: ", one_line(job.problem), "\n")
    return
  end

  local result = outcome --[[@as etude.cli.Result]]
  local facts = etude.info()
  result.process_seconds = etude.now() - start
  result.build = ("%s (%s)"):format(facts.version, facts.instruction_set)
  self.store:add(job, result)
  self:accept(job, result)
  self:recall()
  local summary = "  %s %.5g after %s\n"
  local metric = self.metric
  io.stderr:write(
    summary:format(one_line(metric.name), metric:of(result), units.seconds(result.seconds))
  )
end

function Runner:run_missing()
  if not self:next_job() then
    return
  end
  self.store:lock()
  self:recall()
  for job, number, count in self.next_job, self do
    io.stderr:write(("run %d of %d: %s\n"):format(number, count, Runner.describe(job)))
    self:run(job)
  end
end

return Runner
