---Reads the file of the JSON Lines logger.
local Series = require("etude.cli.report.series")
local errors = require("etude.errors")
local failure = require("etude.cli.failure")
local native = require("etude.native")

local log = {}

local FORMAT, VERSION = "etude-log", 1
local DEFAULT_FILE = "metrics.jsonl"
local CHUNK_BYTES, LONGEST_LINE = 1 << 16, 16 << 20
local NON_FINITE = { nan = 0 / 0, inf = math.huge, ["-inf"] = -math.huge }

---@class etude.cli.Run
---@field name string
---@field path string
---@field series table<string, etude.cli.Series>
---@field hyperparameters table<string, any>
---@field steps number The last step that was logged.
---@field seconds number The training time at that step.
---@field extent { first_step: number, last_step: number, last_time: number } Of all its records.

---@param given string A file, or the folder that holds it.
---@return file*
---@return string path
local function open(given)
  local as_folder <close> = io.open(given .. "/.")
  local path = as_folder and given:gsub("/+$", "") .. "/" .. DEFAULT_FILE or given
  local file, problem = io.open(path, "rb")
  if not file then
    failure.usage(
      ("cannot open %s; a run is the file of loggers.JSONLines, or its folder"):format(problem)
    )
  end
  ---@cast file -nil
  return file, path
end

---Calls `visit` with each line, its number, and whether it has its line end.
---@param file file*
---@param path string
---@param visit fun(line: string, number: integer, is_whole: boolean)
local function each_line(file, path, visit)
  local rest, number = "", 1
  while true do
    local chunk, problem = file:read(CHUNK_BYTES)
    if problem then
      failure.fail(("cannot read %s: %s"):format(path, problem))
    elseif not chunk then
      return visit(rest, number, false)
    elseif number == 1 and rest == "" then
      if chunk:find("^\xFF\xFE") or chunk:find("^\xFE\xFF") then
        failure.fail(path .. " is saved as UTF-16; save it as UTF-8")
      end
      chunk = chunk:gsub("^\xEF\xBB\xBF", "")
    end

    local start, stop = 1, chunk:find("\n", 1, true)
    while stop do
      visit(rest .. chunk:sub(start, stop - 1), number, true)
      rest, number, start = "", number + 1, stop + 1
      stop = chunk:find("\n", start, true)
    end
    rest = rest .. chunk:sub(start)
    if #rest > LONGEST_LINE then
      failure.fail(("%s:%d: the line is longer than 16 MiB"):format(path, number))
    end
  end
end

---@param value any
---@return boolean
local function is_object(value)
  return type(value) == "table" and value[1] == nil
end

---@param run etude.cli.Run
---@param header table
---@return string? problem
local function take_header(run, header)
  if header.format ~= FORMAT then
    return ('this is no log of loggers.JSONLines, which starts with {"format":"%s"'):format(FORMAT)
  elseif type(header.version) ~= "number" then
    return "the version must be a number, but is " .. errors.describe(header.version)
  elseif header.version ~= VERSION then
    local problem = "the log's version is %s, but this Etude reads version %d"
    return problem:format(errors.describe(header.version), VERSION)
  end
  local has_name = type(header.run_name) == "string" and header.run_name:find("%S")
  run.name = has_name and header.run_name or run.path
end

---@param run etude.cli.Run
---@param record table
---@return string? problem
local function take_metrics(run, record)
  for _, field in ipairs({ "step", "time" }) do
    if type(record[field]) ~= "number" then
      return ("%s must be a number, but is %s"):format(field, errors.describe(record[field]))
    end
  end
  if not is_object(record.metrics) then
    return "metrics must be an object"
  end

  run.steps, run.seconds = record.step, record.time
  local extent = run.extent
  extent.first_step = math.min(extent.first_step, record.step)
  extent.last_step = math.max(extent.last_step, record.step)
  extent.last_time = math.max(extent.last_time, record.time)
  for name, logged in pairs(record.metrics) do
    local value = NON_FINITE[logged] or logged
    if type(value) == "number" then
      run.series[name] = run.series[name] or Series.new()
      run.series[name]:add({ step = record.step, time = record.time, value = value })
    elseif type(value) == "string" and run.series[name] then
      return ("%s has been a number, but is now %s"):format(name, errors.describe(value))
    end
  end
end

---@param run etude.cli.Run
---@param record any
---@return string? problem
local function take(run, record)
  if not is_object(record) then
    return "a line must hold one JSON object"
  elseif not run.name then
    return take_header(run, record)
  elseif record.format ~= nil then
    return "a second log starts here; give each run a file of its own"
  elseif record.metrics ~= nil then
    return take_metrics(run, record)
  elseif is_object(record.hyperparameters) then
    for name, value in pairs(record.hyperparameters) do
      run.hyperparameters[name] = value
    end
  else
    return 'a line must hold an object "metrics" or "hyperparameters"'
  end
end

---@param given string A file, or the folder that holds it.
---@return etude.cli.Run
function log.read(given)
  local file <close>, path = open(given)
  local run = { path = path, series = {}, hyperparameters = {}, steps = 0, seconds = 0 }
  run.extent = { first_step = math.huge, last_step = -math.huge, last_time = 0 }
  each_line(file, path, function(line, number, is_whole)
    if not line:find("%S") then
      return
    end
    local record, problem = native.decode_json(line)
    if not problem then
      problem = take(run, record)
    elseif line:find("\r{") then
      problem = "lines end in CR alone; save the file with LF or CRLF"
    elseif run.name and not is_whole then
      return -- the run was killed, or is still writing
    else
      problem = "this line is not JSON: " .. problem
    end
    if problem then
      failure.fail(("%s:%d: %s"):format(path, number, problem))
    end
  end)
  if not run.name then
    failure.fail(path .. " is empty")
  end
  return run
end

return log
