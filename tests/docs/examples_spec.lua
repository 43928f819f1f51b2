-- Runs the manual's examples. A ```lua block runs on its own. The other examples of a page run in
-- their order on one stage, with what support/settings.lua gives them, unless support/not_run.lua
-- lists them.
local NOT_RUN = require("docs.support.not_run")
local SETTINGS = require("docs.support.settings")
local command = require("support.command")
local manual = require("docs.support.manual")
local new_stage = require("docs.support.stage")
local path = require("pl.path")
local sets = require("lua.streaming.support.sets")
local stringx = require("pl.stringx")
local suite = require("support.suite")

local HAS_LIBRARIES = suite.with_images
  and suite.with_tokenizers
  and suite.with_curl
  and sets.has_codecs

-- A command that starts otherwise might change the machine, so it fails without being tried.
local PROGRAMS = { etude = true, ["build/etude"] = true, head = true, xargs = true }

-- `trainer` is the last one that was made.
local FRAGMENT_LOCALS = [[
  local etude, trainer = setmetatable({}, { __index = require("etude") }), nil
  function etude.Trainer(options) trainer = require("etude").Trainer(options) return trainer end
  local data, loggers, nn = etude.data, etude.loggers, etude.nn
  local model = etude.Regressor(nn.Linear(2, 1))
  local samples = data.tensors({ input = etude.randn({ 8, 2 }), target = etude.randn({ 8, 1 }) })
  local loader = data.Loader(samples, { batch_size = 2 })
]]

-- With this padding, an error names the line of the page.
local function padded(example)
  return ("\n"):rep(example.line) .. example.source
end

local function run_alone(example)
  local folder <close> = command.temporary_folder()
  local words = stringx.split(example.source:match("^%-%- etude (run [^\n]*)") or "run recipe.lua")
  folder:write(table.concat(words, " "):match("%S+%.lua"), padded(example))
  local status, _, stderr =
    command.run(words, { cwd = folder.path, env = { HF_HUB_OFFLINE = "1" } })
  assert.are.equal(0, status, stderr)
end

-- Each runs an example, and returns its output. `take(field)` gives that setting's next entry.
local RUNNERS = {}

function RUNNERS.command(stage, example, take)
  assert(PROGRAMS[example.source:match("%S+")], example.origin .. " is neither run nor listed")
  local options = example.source:find("etude run ") and take("options") or ""
  return stage:shell(example.source .. " " .. options, example.origin)
end

local function program_around(take)
  return (take("around") or "EXAMPLE"):match("^(.*)EXAMPLE(.*)$")
end

RUNNERS["lua fragment"] = function(stage, example, take)
  local before, after = program_around(take)
  stage:write(
    "fragment.lua",
    (FRAGMENT_LOCALS .. before):gsub("\n", " ") .. padded(example) .. after
  )
  return stage:shell(take("hosts") or "etude run fragment.lua", example.origin)
end

function RUNNERS.c(stage, example, take)
  local before, after = program_around(take)
  stage:write("host.c", before .. example.source .. after)
  local line = "${CC:-cc} -Werror -I %s/engine/include -I %s/kernels/include host.c "
    .. "-L %s -Wl,-rpath,%s -letude -lm && ./a.out"
  local root, build = command.quote(suite.root), command.quote(path.dirname(suite.command))
  return stage:shell(line:format(root, root, build, build), example.origin)
end

function RUNNERS.python(stage, example, take)
  local before, after = program_around(take)
  return stage:execute(
    { suite.torch_python, "-c", before .. example.source .. after },
    example.origin
  )
end

local function run_on_stage(examples, setting)
  local stage <close> = new_stage()
  local taken, output = {}, ""
  local function take(field)
    taken[field] = (taken[field] or 0) + 1
    return (setting[field] or {})[taken[field]]
  end

  require("etude").seed(0)
  if setting.prepare then
    setting.prepare(stage)
  end
  for _, example in ipairs(examples) do
    local run = assert(RUNNERS[example.kind], example.origin .. " is neither run nor listed")
    output = output .. run(stage, example, take)
  end
  if setting.check then
    setting.check(stage, output)
  end
end

-- Returns how the example starts, if that is listed as not run.
local function listed_start(page, example)
  for start in pairs(NOT_RUN[page] or {}) do
    if stringx.startswith(example.source, start) then
      return start
    end
  end
end

describe("the reader of examples", function()
  it("finds code, indented or not, and leaves data out", function()
    local page = "```json\n1\n```\n```lua\na()\n```\n- x\n  ```lua fragment\n  b()\n  ```"
    assert.are.same({
      { kind = "lua", line = 4, source = "a()\n" },
      { kind = "lua fragment", line = 8, source = "  b()\n" },
    }, manual.examples(page))
  end)

  it("finds each command, without comments and output", function()
    local page = "```sh\n# first\nls  # all\n\ncp a \\\n  b\n```\n```text\n$ pwd\n/\n```"
    assert.are.same({
      { kind = "command", line = 3, source = "ls" },
      { kind = "command", line = 5, source = "cp a \\\nb" },
      { kind = "command", line = 9, source = "pwd" },
    }, manual.examples(page))
  end)
end)

local starts_seen, staged_pages = {}, {}

for _, page in ipairs(manual.pages()) do
  describe(page, function()
    local staged, setting = {}, SETTINGS[page] or {}
    starts_seen[page] = {}
    for _, example in ipairs(manual.examples(manual.read(page))) do
      local start = listed_start(page, example)
      example.origin = ("%s:%d"):format(page, example.line)
      if start then
        starts_seen[page][start] = true
      elseif example.kind == "lua" then
        it("runs at line " .. example.line, function()
          run_alone(example)
        end)
      else
        table.insert(staged, example)
      end
    end

    if #staged > 0 then
      staged_pages[page] = true
      local test = HAS_LIBRARIES and setting.it or suite.it_if(HAS_LIBRARIES, "needs every library")
      test("runs its fragments and commands", function()
        run_on_stage(staged, setting)
      end)
    end
  end)
end

it("each example that is listed as not run is on its page, and has a reason or a test", function()
  for page, entries in pairs(NOT_RUN) do
    for start, entry in pairs(entries) do
      assert(
        starts_seen[page][start],
        ("%s has no example that starts with %s"):format(page, start)
      )
      assert(entry.why or entry.tested_by, start)
      assert(not entry.tested_by or path.isfile(suite.root .. "/" .. entry.tested_by), start)
    end
  end
end)

it("each setting is for a page whose examples need one", function()
  for page in pairs(SETTINGS) do
    assert(staged_pages[page], page)
  end
end)
