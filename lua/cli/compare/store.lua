---The folder of a comparison. Each result is a file of its own that appears whole, so a kill at any
---moment leaves nothing to repair. docs/compare.md describes the files.
local class = require("etude.class")
local errors = require("etude.errors")
local failure = require("etude.cli.failure")
local files = require("etude.cli.compare.files")
local native = require("etude.native")
local sources = require("etude.cli.compare.sources")
local tables = require("etude.tables")
local text = require("etude.logging.text")

local FORMAT, VERSION = "etude-comparison", 1
local MARKER = "comparison.json"
local KEY_DIGITS, SOURCES_DIGITS = 20, 8

local FIELD_TYPES = {
  seconds = "number",
  cpu_seconds = "number",
  process_seconds = "number",
  steps = "number",
  algorithms = "table",
  evaluations = "table",
  sources = "table",
  build = "string",
}

---@class etude.cli.Result: etude.cli.Outcome
---@field process_seconds number
---@field build string

---@class etude.cli.Store: etude.Object
---@field folder string
---@field scratch string For the run in progress.
---@field names table<string, string[]> The files of results, by key.
---@overload fun(folder: string, facts: { device: string, threads: integer }): etude.cli.Store
local Store = class.new("Store")

---@param folder string
local function check_format(folder)
  local names, marker = files.list(folder), files.read_json(folder .. "/" .. MARKER)
  if marker and marker.format == FORMAT then
    if marker.version ~= VERSION then
      local problem = "%s is a comparison of format version %s, and this Etude reads version %d"
      failure.fail(problem:format(folder, text.of(marker.version), VERSION))
    end
    return
  end
  for _, name in ipairs(names) do
    if not name:find("^comparison%.json%..*%.part$") then
      local problem = "%s holds '%s' and no comparison; give -o a new or empty folder"
      failure.usage(problem:format(folder, name))
    end
  end
  files.write_json(folder .. "/" .. MARKER, { format = FORMAT, version = VERSION })
end

---@param folder string
---@param facts { device: string, threads: integer }
function Store:init(folder, facts)
  self.folder, self.facts = folder:gsub("(.)/+$", "%1"), facts
  self.scratch = self.folder .. "/scratch"
  check_format(self.folder)
  self:scan()
end

function Store:scan()
  self.names = {}
  for _, name in ipairs((files.list(self.folder .. "/results"))) do
    local key = name:match("^(%x+)%-%x+%.json$")
    if key then
      self.names[key] = self.names[key] or {}
      table.insert(self.names[key], name)
    end
  end
end

---Two commands that ran at once would spoil each other's times. The lock lasts while the store does.
function Store:lock()
  local problem
  self.held, problem = native.lock_file(self.folder .. "/.lock")
  if not self.held then
    local refusal =
      "another etude compare is running in %s; to see its results so far, add --stored"
    failure.fail(refusal:format(self.folder))
  elseif problem then
    errors.warn("%s; see to it that no other comparison runs in this folder", problem)
  end
  self:scan()
end

---@param job etude.cli.Job
---@return string
function Store:key_of(job)
  local variant, facts = job.variant, self.facts
  local parts = { variant.digest, variant.without or "", ("%.12g"):format(job.length), job.seed }
  table.move({ facts.device, facts.threads }, 1, 2, #parts + 1, parts)
  table.move(variant.arguments, 1, #variant.arguments, #parts + 1, parts)
  return native.log_md5(table.concat(parts, "\0")):sub(1, KEY_DIGITS)
end

---@param job etude.cli.Job
---@return string
function Store:log_of(job)
  return ("%s/logs/%s.log"):format(self.folder, self:key_of(job))
end

---@param result? table
---@return boolean
local function is_whole(result)
  if not result or result.version ~= VERSION then
    return false
  end
  for name, kind in pairs(FIELD_TYPES) do
    if type(result[name]) ~= kind then
      return false
    end
  end
  for _, evaluation in ipairs(result.evaluations) do
    local fields = type(evaluation) == "table" and evaluation or {}
    if type(fields.label) ~= "string" or type(fields.metrics) ~= "table" then
      return false
    end
  end
  return #result.evaluations > 0
end

---@param job etude.cli.Job
---@return etude.cli.Result?
function Store:find(job)
  for _, name in ipairs(self.names[self:key_of(job)] or {}) do
    local path = ("%s/results/%s"):format(self.folder, name)
    local result = files.read_json(path) --[[@as etude.cli.Result]]
    if not is_whole(result) then
      errors.warn("%s is damaged, so its run counts as missing", path)
      os.rename(path, path .. ".damaged")
    elseif sources.are_unchanged(result.sources, job.variant.path) then
      return result
    end
  end
end

---@param job etude.cli.Job
---@param result etude.cli.Result
function Store:add(job, result)
  local variant = job.variant
  local version_of_sources = native.log_md5(text.json(result.sources)):sub(1, SOURCES_DIGITS)
  local name = ("%s-%s.json"):format(self:key_of(job), version_of_sources)
  files.write_json(
    ("%s/results/%s"):format(self.folder, name),
    tables.merge(result, {
      version = VERSION,
      recipe = variant.path,
      digest = variant.digest,
      arguments = variant.arguments,
      without = variant.without,
      length = job.length,
      seed = job.seed,
      device = self.facts.device,
      threads = self.facts.threads,
    })
  )
  self:scan()
end

return Store
