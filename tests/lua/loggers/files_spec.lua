local command = require("support.command")
local etude = require("etude")
local runs = require("lua.loggers.support.runs")
local suite = require("support.suite")
local warnings_of = require("support.runs").warnings

local loggers = etude.loggers

local function csv_squares(content)
  local place, found = 0, {}
  for title in content:match("^(.-)\n"):gmatch("[^,]+") do
    place = place + 1
    if title == "square" then
      break
    end
  end
  for row in content:gmatch("\n([^\n]+)") do
    local value = row:match("^" .. ("[^,]*,"):rep(place - 1) .. "(%d+)")
    found[#found + 1] = value and { tonumber(row:match("^%d+")), tonumber(value) }
  end
  return found
end

-- Each reads the steps and values of `square` from the file's bytes.
local KINDS = {
  CSV = { option = "filename", file = "log", squares = csv_squares },
  File = {
    option = "filename",
    file = "log",
    squares = function(content)
      return runs.pairs_in(content, "%[metric%]%[batch=(%d+)%]: square: (%d+)\n")
    end,
  },
  JSONLines = {
    option = "filename",
    file = "log",
    squares = function(content)
      return runs.pairs_in(content, '{"step":(%d+),"time":[%d.e-]+,"metrics":{"square":(%d+)}}\n')
    end,
  },
  Tensorboard = {
    option = "log_dir",
    file = "log/small/events.out.tfevents.etude",
    squares = function(content)
      local found = {}
      for step, value in content:gmatch("\16(.)\42\15\10\13\10\6square\21(....)") do
        found[#found + 1] = { step:byte(), (("<f"):unpack(value)) }
      end
      return found
    end,
  },
  WandB = {
    file = "wandb/offline-run-small/run-etude.wandb",
    squares = function(content)
      local found = {}
      for value, step in content:gmatch("square\130\1.(%d+).-\18\2\8(.)") do
        found[#found + 1] = { step:byte(), tonumber(value) }
      end
      return found
    end,
  },
}

for name, kind in pairs(KINDS) do
  local function new(folder, overwrite)
    local options = { overwrite = overwrite }
    options[kind.option or "init_kwargs"] = kind.option and folder.path .. "/log"
      or { dir = folder.path }
    return { loggers[name](options) }
  end

  describe(name, function()
    for _, last in ipairs({ 5, 15 }) do
      it(("row 9: has each step once after a torn write at %d"):format(last), function()
        local folder <close> = command.temporary_folder()
        runs.resumable(new(folder), folder, last)
        assert.are.equal(last, #kind.squares(folder:read(kind.file)))
        folder:write(kind.file, folder:read(kind.file) .. '"torn')
        local warnings = warnings_of(function()
          runs.resumable(new(folder), folder)
        end)
        assert.are.same(runs.SQUARES, kind.squares(folder:read(kind.file)))
        assert.is_nil(folder:read(kind.file):find("torn"))
        assert.are.equal(last < 10 and 1 or 0, #warnings)
      end)
    end

    it("keeps a copy of its log each time that the checkpoints are gone", function()
      local folder <close> = command.temporary_folder()
      runs.resumable(new(folder), folder)
      for count = 1, 2 do
        local finished = folder:read(kind.file)
        command.execute({ "rm", "-r", folder.path .. "/checkpoints" })
        local warnings = warnings_of(function()
          runs.resumable(new(folder), folder)
        end)
        local copy = kind.file:gsub("tfevents", "events") .. ".earlier-" .. count
        assert.matches("kept as " .. folder.path .. "/" .. copy, warnings[1], 1, true)
        assert.are.equal(finished, folder:read(copy))
        assert.are.same(runs.SQUARES, kind.squares(folder:read(kind.file)))
      end
    end)

    it("has only its own steps if it starts, twice, from another run's checkpoint", function()
      local folder <close> = command.temporary_folder()
      local other <close> = command.temporary_folder()
      local parent = { run_name = "parent", save_folder = other.path, max_duration = "2ba" }
      runs.trainer(new(other), parent):fit()
      local fork = { load_path = other.path .. "/latest-rank0.safetensors" }
      runs.resumable(new(folder), folder, 9, fork)
      warnings_of(function()
        runs.resumable(new(folder), folder, nil, fork)
      end)
      assert.are.same({ table.unpack(runs.SQUARES, 3) }, kind.squares(folder:read(kind.file)))
    end)

    it("leaves the log of a finished run as it is", function()
      local folder <close> = command.temporary_folder()
      runs.resumable(new(folder), folder)
      local finished = folder:read(kind.file)
      runs.resumable(new(folder), folder)
      assert.are.equal(finished, folder:read(kind.file))
    end)

    it("replaces the log of an earlier run only when told to", function()
      local folder <close> = command.temporary_folder()
      runs.resumable(new(folder), folder)
      local finished = folder:read(kind.file)
      assert.error_matches(function()
        runs.trainer(new(folder), { save_folder = folder.path .. "/checkpoints" })
      end, "holds the log of another run; .* overwrite = true")
      assert.are.equal(finished, folder:read(kind.file))

      local trainer = runs.trainer(new(folder, true), { max_duration = "2ba" })
      trainer:fit()
      trainer:close()
      assert.are.same({ { 1, 1 }, { 2, 4 } }, kind.squares(folder:read(kind.file)))
    end)

    it("warns once and trains on when it cannot write", function()
      local folder <close> = command.temporary_folder()
      local warnings = warnings_of(function()
        local trainer = runs.trainer(new({ path = folder:write("file", "") .. "/below" }))
        trainer:fit()
        trainer:close()
        assert.are.equal(20, trainer.state.timestamp.batch)
      end)
      assert.are.equal(1, #warnings)
      assert.matches("Not a directory", warnings[1])
    end)
  end)
end

describe("a file logger", function()
  it("does not take a log with another run's name for its own", function()
    for _, name in ipairs({ "CSV", "File", "JSONLines" }) do
      local folder <close> = command.temporary_folder()
      local options = { filename = folder.path .. "/log" }
      runs.trainer({ loggers[name](options) }, { run_name = "smaller" }):fit()
      assert.error_matches(function()
        runs.resumable({ loggers[name](options) }, folder)
      end, "holds the log of another run")
    end
  end)

  it("reports a full disk", function()
    local warnings = warnings_of(function()
      local trainer = runs.trainer({ loggers.File({ filename = "/dev/full" }) })
      trainer:fit()
      trainer:close()
    end)
    assert.are.equal(1, #warnings)
    assert.matches("No space left on device", warnings[1])
  end)

  it("catches up once the disk takes writes again", function()
    local folder <close> = command.temporary_folder()
    local obstacle = folder:write("logs", "")
    local trainer
    warnings_of(function()
      trainer = runs.trainer({ loggers.File({ filename = obstacle .. "/log" }) })
      trainer:fit()
    end)
    os.remove(obstacle)
    local waited =
      "for i in $(seq 200); do grep -qs 'square: 400' %s/log && exit; sleep 0.1; done; false"
    os.execute(waited:format(command.quote(obstacle)))
    trainer:close()
    assert.are.same(runs.SQUARES, KINDS.File.squares(folder:read("logs/log")))
  end)

  it("keeps a log that is shorter than the checkpoint says", function()
    local folder <close> = command.temporary_folder()
    local options = { filename = folder.path .. "/log" }
    runs.resumable({ loggers.File(options) }, folder, 15)
    folder:write("log", "[run]: small\nrest")
    local warnings = warnings_of(function()
      runs.resumable({ loggers.File(options) }, folder)
    end)
    assert.are.equal("[run]: small\nrest", folder:read(warnings[1]:match("kept as .*/(.*)$")))
    assert.are.same({ table.unpack(runs.SQUARES, 11) }, KINDS.File.squares(folder:read("log")))
  end)

  it("writes the hyperparameters again if it resumes into a new file", function()
    local folder <close> = command.temporary_folder()
    for index, duration in ipairs({ "2ba", "4ba" }) do
      local logger = loggers.File({ filename = folder.path .. "/" .. index })
      local options = { save_folder = folder.path, autoresume = true, max_duration = duration }
      local trainer <close> = runs.trainer({ logger }, options)
      trainer.logger:log_hyperparameters({ width = 8 })
      trainer:fit()
      assert.matches("[hyperparameter]: width: 8", folder:read(tostring(index)), 1, true)
    end
  end)

  it("refuses an unknown field in its name, and a file that another logger has", function()
    assert.error_matches(function()
      loggers.File({ filename = "{run_nme}.txt" })
    end, "only {run_name} and {rank}")
    local folder <close> = command.temporary_folder()
    local options = { filename = folder.path .. "/log" }
    assert.error_matches(function()
      runs.trainer({ loggers.File(options), loggers.CSV(options) })
    end, "two loggers write to")
  end)
end)

describe("CSV", function()
  it("has one row for a step that gets more values after its fit, however often it runs", function()
    local folder <close> = command.temporary_folder()
    local contents = {}
    for attempt = 1, 2 do
      local logger = loggers.CSV({ filename = folder.path .. "/log" })
      local trainer = runs.trainer({ logger }, { save_folder = folder.path, autoresume = true })
      trainer:fit()
      trainer.logger:log_metrics({ first = 1 })
      logger:flush()
      trainer.logger:log_metrics({ second = 2 })
      trainer:close()
      contents[attempt] = folder:read("log")
    end
    assert.are.same(runs.SQUARES, csv_squares(contents[1]))
    assert.matches("\n19,[^\n]*\n20,[^\n]*,400,1,2\n$", contents[1])
    assert.are.equal(contents[1], contents[2])
  end)
end)

describe("the file loggers together", function()
  local RECIPE = [[
    package.path = %q .. "/tests/?.lua;" .. package.path
    local loggers = require("etude").loggers
    local last = tonumber(arg[1])
    local all = {
      loggers.CSV({ filename = "CSV/log" }),
      loggers.File({ filename = "File/log" }),
      loggers.JSONLines({ filename = "JSONLines/log" }),
      loggers.Tensorboard({ log_dir = "Tensorboard/log" }),
      loggers.WandB({ init_kwargs = { dir = "WandB" } }),
    }
    require("lua.loggers.support.runs").trainer(all, {
      save_folder = "checkpoints", save_interval = "6ba", autoresume = true,
      each_batch = function(batch)
        if batch == last then
          for index = 1, #all * (batch %% 2) do all[index]:flush() end
          os.execute("kill -KILL $PPID")
        end
      end,
    }):fit()
  ]]

  it("have each step once after SIGKILL, whether or not it was written", function()
    local folder <close> = command.temporary_folder()
    for _, last in ipairs({ 2, 3, 7, 10, 15, 19, 0, 0 }) do
      local status, _, stderr =
        command.run_source(RECIPE:format(suite.root), { cwd = folder.path, arguments = { last } })
      assert.are.equal(last > 0 and 137 or 0, status, stderr)
    end
    for name, kind in pairs(KINDS) do
      assert.are.same(runs.SQUARES, kind.squares(folder:read(name .. "/" .. kind.file)), name)
    end
  end)
end)

describe("what is logged before a logger has opened", function()
  it("is written once, though the run resumes", function()
    local scratch <close> = command.temporary_folder()
    local small_run = require("support.small_run")
    local function options()
      local early = {
        init = function(_, _, logger)
          logger:log_hyperparameters({ early_choice = 3 })
          logger:log_metrics({ early_count = 4 })
        end,
      }
      local log = etude.loggers.JSONLines({ filename = scratch.path .. "/log.jsonl" })
      return { autoresume = true, loggers = { log }, callbacks = { early } }
    end
    small_run.crash_after(5, scratch.path .. "/saves", options())
    small_run.fit(scratch.path .. "/saves", options())
    assert.are.equal(1, select(2, scratch:read("log.jsonl"):gsub('"early_choice": ?3', "")))
    assert.are.equal(1, select(2, scratch:read("log.jsonl"):gsub('"early_count": ?4', "")))
  end)
end)
