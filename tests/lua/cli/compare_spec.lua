local command = require("support.command")
local comparison = require("support.comparison")
local suite = require("support.suite")
local utils = require("pl.utils")

local ONCE = "--seeds 1 --lengths 1"

local function has(text, part)
  assert(text:find(part, 1, true), ("'%s' is not in:\n%s"):format(part, text))
end

describe("etude compare", function()
  it("prints the table of its page, and answers other questions from the stored runs", function()
    local project <close> = comparison.project()
    local page = assert(utils.readfile(suite.root .. "/docs/compare.md"))
    local stdout, stderr = project:table("--names plain,fast --seeds 2")
    assert.are.equal(page:match("```text\n(.-)```"), stdout)
    has(stderr, "run 12 of 12: plain, length 0.25, seed 1\n")
    assert.are.same({ "10", "20", "40", "10" }, { table.unpack(project:column("seconds"), 1, 4) })
    assert.are.equal(12, project:started())

    stdout = project:table("--seeds 2 --target 0.85 --lengths 0.5,1")
    assert.matches("\ntrain +not reached in 40 s +>40 s +baseline\n", stdout)
    assert.matches("\ntrain fast=true +at most 10 s +<10 s +at least 4.00x +>4.00x\n", stdout)
    has(stdout, "train stays short of the target; add a longer length.")
    assert.matches(
      "Target: eval/cross_entropy %S+ or lower",
      project:table(ONCE .. " --metric cross_entropy")
    )
    has(project:table(ONCE .. " --metric metrics/eval/accuracy --better lower"), "0.79000 or lower")
    assert.are.equal(0, project:started())

    project:table("--seeds 3 --lengths 0.25 --baseline-lengths 1")
    assert.are.same({ "40", "40", "40", "10", "10", "10" }, project:column("steps"))
    assert.are.equal(2, project:started())
  end)

  it("draws the means, the seeds' band and the crossing where the axes say", function()
    local project <close> = comparison.project()
    project:table("--seeds 2 --lengths 0.25,0.5 --target 0.8")
    local svg = project.folder:read("comparison/plot.svg")
    local function x_of(label)
      return tonumber(svg:match('<text x="([%d.]+)"[^>]*>' .. label .. "<"))
    end
    local function y_of(label)
      return svg:match('<text x="[%d.]+" y="([%d.]+)"[^>]*>' .. label .. "<") - 4
    end
    local fast = svg:match("<title>train fast=true</title>(.-)</g>")
    has(
      fast,
      ('<polyline points="%.1f,%.1f %.1f,%.1f"'):format(
        x_of("5 s"),
        y_of("0.7"),
        x_of("10 s"),
        y_of("0.9")
      )
    )
    local high, low = fast:match('<polygon points="[%d.]+,([%d.]+) .- [%d.]+,([%d.]+)"')
    assert.are.near((y_of("0.7") - y_of("0.8")) / 5, low - high, 0.2)
    local x, y = fast:match('cx="([%d.]+)" cy="([%d.]+)" r="6"')
    assert.are.near((x_of("5 s") + x_of("10 s")) / 2, tonumber(x), 0.1)
    assert.are.near(y_of("0.8"), tonumber(y), 0.1)
  end)

  it("goes on after a kill, which also ends the run in progress", function()
    local project <close> = comparison.project([[
      if not fast and etude.Trainer(options).state.seed == 1 and not io.open("killed") then
        local own, parent = io.open("/proc/self/stat"):read("a"):match("^(%d+) .*%) %S (%d+)")
        os.execute(("echo %s > killed; kill -9 %s"):format(own, parent))
        require("etude.native").pause(20)
      end
    ]])
    assert.are.equal(128 + 9, (project:compare("--seeds 2 --lengths 1")))
    assert.are.same({ 4, 3 }, { project:started(), #project:results() })
    has(project:table("--seeds 2 --lengths 1 --stored"), "1 of the 4 runs are missing.")
    assert.are.same({ "done", "missing", "done", "done" }, project:column("status"))

    project:table("--seeds 2 --lengths 1")
    assert.are.same({ 1, 4 }, { project:started(), #project:results() })
    assert.are.same({ "40", "40", "20", "20" }, project:column("seconds"))
    local stat <close> = io.open(("/proc/%d/stat"):format(tonumber(project.folder:read("killed"))))
    assert.matches("^Z?$", stat and stat:read("a"):match(".*%) (%S)") or "")
  end)

  it("runs again what a change of the recipe, its modules or the threads outdates", function()
    local project <close> = comparison.project('if fast then require("helper") end')
    local function runs_after(change, options)
      change()
      project:table(ONCE .. " --threads " .. (options or 1))
      return project:started()
    end
    local function writing(name, contents)
      return function()
        project.folder:write(name, contents)
      end
    end
    assert.are.equal(2, runs_after(writing("helper.lua", "return 1")))
    assert.are.equal(1, runs_after(writing("helper.lua", "return 2")))
    assert.are.equal(0, runs_after(writing("helper.lua", "return 1")))
    assert.are.equal(2, runs_after(writing("unused.lua", ""), 2))
    assert.are.equal(2, runs_after(writing("train.lua", project.folder:read("train.lua") .. "\n")))
  end)

  it("sets a damaged result aside, and refuses a later format", function()
    local project <close> = comparison.project()
    project:table(ONCE)
    project:started()
    local cut, emptied = table.unpack(project:results())
    assert(utils.writefile(cut, '{"version":1,"seconds":'))
    local whole = assert(utils.readfile(emptied))
    assert(utils.writefile(emptied, (whole:gsub('"evaluations":%b[]', '"evaluations":[]'))))
    has(select(2, project:table(ONCE)), "is damaged, so its run counts as missing")
    assert.are.equal(2, project:started())

    project.folder:write("comparison/comparison.json", '{"format":"etude-comparison","version":2}')
    local status, _, stderr = project:compare(ONCE)
    assert.are.equal(1, status)
    has(stderr, "format version 2, and this Etude reads version 1")
  end)

  it("reports a failed run, keeps the others, and tries it again", function()
    local project <close> = comparison.project(
      'warn("odd") ',
      'assert(not fast or trainer.state.timestamp.batch == 20 or io.open("mended"), "out of luck")'
    )
    local status, stdout, stderr = project:compare("--seeds 1 --lengths 0.5,1")
    assert.are.same({ 1, 4 }, { status, project:started() })
    local log =
      stdout:match("Failed: train fast=true, length 1, seed 0: [^\n]*out of luck %(see (.-)%)")
    has(project.folder:read(log), "out of luck")
    has(stderr, "1 of 4 runs failed")
    assert.are.equal(1, select(2, stderr:gsub("warning: odd", "")))
    assert.are.same({ "done", "done", "done", "failed" }, project:column("status"))

    project.folder:write("mended", "")
    project:table("--seeds 1 --lengths 0.5,1")
    assert.are.equal(1, project:started())
  end)

  it("refuses to run beside another command in its folder, but lets one read", function()
    local project <close> = comparison.project([[
      local other = ("'%s' compare train.lua train.lua fast=true"):format(arg[-1])
        .. " --seeds 1 --lengths 1"
      if fast then
        os.execute(other .. " 2> refused; " .. other .. " --stored > stored")
      end
    ]])
    project:table(ONCE)
    has(project.folder:read("refused"), "another etude compare is running in comparison")
    has(project.folder:read("stored"), "1 of the 2 runs are missing.")
    assert.are.equal(2, project:started())
  end)

  it("drops one algorithm at a time, and says what it buys", function()
    local project <close> = comparison.project([[
      local function costing(name, seconds)
        return { name = name, batch_start = function() clock = clock + seconds end }
      end
      options.algorithms = not fast and { costing("Baseline", 0) }
        or { costing("Shortcut", -0.25), costing("Burden", 0.25), costing("Burden", 0.5) }
    ]])
    local stdout = project:table("--seeds 1 --lengths 0.25,0.5 --target 0.79 --ablate --names a,b")
    assert.matches("\nb +15 s ", stdout)
    assert.matches("\nb +Shortcut +1.25x +%- +0.5 +%+0 +%-5 s\n", stdout)
    assert.matches("\nb +Burden +0.75x +%- +0.5 +%+0 +%+5 s\n", stdout)
    assert.matches("\nb +Burden#2 +0.50x +%- +0.5 +%+0 +%+10 s\n", stdout)
    assert.are.equal(10, project:started())
  end)

  it("says when a longer schedule took less time", function()
    local project <close> = comparison.project([[
      function made_up.fit_start(_, state) clock = clock + 1000 / state.max_duration.value end
    ]])
    has(project:table("--seeds 1 --lengths 0.25,0.5"), "train took less time at a longer length")
  end)

  it("keeps names and arguments as text, and survives a metric that is not a number", function()
    local project <close> = comparison.project("ACCURACY[20] = 0 / 0")
    local argument = "$(touch run) 'a\",b"
    local recipes =
      { "train.lua", "train.lua", argument, "--names", "=1+1,<script>&\27[2J\xFF\u{FFFF}" }
    local stdout = project:table("--seeds 1 --lengths 0.5,1", recipes)
    has(stdout, "<script>&\\u001b[2J\u{FFFD}")
    has(stdout, "=1+1 ended with a metric that is not finite")
    assert.are.equal("'=1+1", project:column("name")[1])
    assert.are.equal(argument, project:column("arguments")[3])
    assert.are.equal("nan", project:column("eval/accuracy")[1])

    local svg = project.folder:read("comparison/plot.svg")
    has(svg, ">&lt;script&gt;&amp;\\u001b[2J\u{FFFD}\u{FFFD}<")
    assert.is_nil(svg:find("<script") or svg:find("nan"))
    assert.is_nil((io.open(project.folder.path .. "/run")))
  end)

  it("explains bad usage, before any run where it can", function()
    local project <close> = comparison.project()
    for _, case in ipairs({
      { "", "give a baseline and at least one more recipe", { "train.lua", "other=a.lua" } },
      { "", "cannot open the recipe absent.lua", { "train.lua", "absent.lua" } },
      { "", "two recipes are called 'train'", { "train.lua", "train.lua" } },
      { "--names a", "--names has 1 names for 2 recipes" },
      { "--lengths 0.5,0", "lengths are numbers above 0" },
      { "--seeds 1234", "--seeds says how many there are" },
      { "--target high", "'high' is not a number" },
      { "-o .", "holds 'train.lua' and no comparison" },
      { "--metric eval/acuracy", "did you mean --metric eval/accuracy?" },
    }) do
      local status, stdout, stderr = project:compare(case[1], case[3])
      assert.are.same({ 2, "" }, { status, stdout })
      has(stderr, case[2])
    end
    assert.are.same({ 1, 1 }, { project:started(), #project:results() })
    has(select(2, command.run({ "compare", "--help" })), "--ablate")
  end)
end)
