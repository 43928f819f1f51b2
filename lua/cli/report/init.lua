---`etude report`: one page of HTML that compares the curves of runs.
local failure = require("etude.cli.failure")

local report = { summary = "Draw the curves of runs on one page of HTML." }

local STANDARD_OUTPUT = "-"

---@param parser table
function report.declare(parser)
  parser
    :argument("runs", "The file of loggers.JSONLines, or a folder with a metrics.jsonl.")
    :argname("RUN")
    :args("+")
  parser:option("-o --output", "The page, or - for standard output.", "report.html"):argname("FILE")
end

---Runs of one name are told apart by their paths.
---@param runs etude.cli.Run[]
local function distinguish(runs)
  local uses = {}
  for _, run in ipairs(runs) do
    uses[run.name] = (uses[run.name] or 0) + 1
  end
  for _, run in ipairs(runs) do
    if uses[run.name] > 1 then
      run.name = ("%s (%s)"):format(run.name, run.path)
    end
  end
end

---@param path string
---@param html string
local function write(path, html)
  local file, problem = io.open(path, "wb")
  if not file then
    return failure.fail("cannot write the report " .. problem)
  end
  local _, write_problem = file:write(html)
  local _, close_problem = file:close()
  if write_problem or close_problem then
    failure.fail(("cannot write the report %s: %s"):format(path, write_problem or close_problem))
  end
end

---@param options { runs: string[], output: string }
function report.execute(options)
  local output, runs = options.output, {}
  local is_log = output:lower():find("%.jsonl$") ~= nil
  for index, given in ipairs(options.runs) do
    runs[index] = require("etude.cli.report.log").read(given)
    is_log = is_log or runs[index].path == output
  end
  if is_log then
    failure.usage(("%s names a log; give -o the page to write, such as report.html"):format(output))
  end
  distinguish(runs)

  local html = require("etude.cli.report.page").render(runs)
  if output == STANDARD_OUTPUT then
    io.write(html)
  else
    write(output, html)
    print(output)
  end
end

return report
