local command = require("support.command")
local runs = require("lua.streaming.support.runs")
local sets = require("lua.streaming.support.sets")
local suite = require("support.suite")
local tables = require("etude.tables")

local it = sets.it_with_network
local LATEST = "files/bucket/run/latest-rank0.safetensors.symlink"

local server, cwd, remote, whole
before_each(function()
  server = sets.serve()
  cwd, remote = server.folder.path, "remote=" .. server.url .. "/set"
  sets.numbers(server.files .. "/set", 400, { compression = "zstd" })
  whole = whole or runs.finish(cwd, {}, remote, "save=whole", "cache=first")
end)
after_each(function()
  server:__close()
end)

local function shards_fetched()
  local numbers = {}
  for _, request in ipairs((server.news())) do
    numbers[#numbers + 1] = tonumber(request:match("shard%.(%d+)"))
  end
  return sets.sorted(numbers)
end

local function shards_read(output)
  local seen = {}
  for ids in output:gmatch("%d+: ([^\n]*)") do
    for id in ids:gmatch("%d+") do
      seen[(tonumber(id) - 1) // 20] = true
    end
  end
  return tables.sorted_keys(seen)
end

describe("a run that is killed in mid-epoch", function()
  it("goes on with the next sample from its cache, and ends with the same bits", function()
    runs.kill(cwd, {}, remote, "kill_at=34")
    server.news()
    runs.check_resumed(whole, runs.finish(cwd, {}, remote), 24)
    assert.are.same({}, shards_fetched())
  end)

  it("fetches only the shards that it still needs if its cache is gone", function()
    runs.kill(cwd, {}, remote, "kill_at=38")
    server.news()
    local resumed = runs.finish(cwd, {}, remote, "cache=another")
    runs.check_resumed(whole, resumed, 28)
    assert.are.same(shards_read(resumed), shards_fetched())
    assert.is_true(#shards_read(resumed) <= 12)
  end)

  it("refuses to go on with other data, whether it resumes or loads", function()
    runs.kill(cwd, {}, remote, "kill_at=10")
    sets.numbers(server.files .. "/set", 400, { compression = "zstd", overwrite = true }, 2)
    for _, words in ipairs({ {}, { "save=other", "load=saved/ep0-ba4-rank0.safetensors" } }) do
      local status, stdout, stderr = runs.try(cwd, {}, remote, table.unpack(words))
      assert.are.same({ 1, "" }, { status, stdout })
      assert.matches("its training data, tokenizer or data options have changed", stderr)
    end
  end)

  suite.it_long("at any moment, and again and again, ends with the same bits", function()
    local words = { remote, "duration=60ep", "save=s3://bucket/run", "log=s3://bucket/logs" }
    local expected =
      runs.finish(cwd, server.env, remote, "duration=60ep", "save=long"):match("weights.*")
    local recipe = suite.root .. "/tests/lua/streaming/support/recipe.lua"
    math.randomseed(9)
    for _ = 1, 25 do
      local seconds = ("%.3f"):format(0.03 + math.random() * 0.2)
      local line = {
        "timeout",
        "-s",
        "KILL",
        seconds,
        suite.command,
        "run",
        recipe,
        "cache=" .. math.random(9),
        table.unpack(words),
      }
      local status, _, stderr = command.execute(line, { cwd = cwd, env = server.env })
      assert.is_true(status == 0 or status == 128 + 9, stderr)
    end
    assert.are.equal(expected, runs.finish(cwd, server.env, table.unpack(words)):match("weights.*"))
  end)
end)

describe("a run that saves to a bucket", function()
  local IN_BUCKET = { "save=s3://bucket/run", "log=s3://bucket/logs" }

  local function without_times(text)
    return (text:gsub('"time":[^,]*', ""):gsub("(\n%d+),[^,]*", "%1"))
  end

  it("resumes on a fresh machine, with its logs, and keeps only what it should", function()
    runs.finish(cwd, {}, remote, "save=here", "log=file://" .. cwd .. "/here")
    runs.kill(cwd, server.env, remote, "kill_at=14", table.unpack(IN_BUCKET))
    local fresh <close> = command.temporary_folder()
    local env = tables.merge(server.env, { XDG_CACHE_HOME = fresh.path })
    local resumed, warnings = runs.finish(fresh.path, env, remote, table.unpack(IN_BUCKET))
    runs.check_resumed(whole, resumed, 8)
    assert.are.equal("", warnings)

    local kept = {
      "ep1-ba36-rank0.safetensors",
      "ep2-ba40-rank0.safetensors",
      "latest-rank0.safetensors.symlink",
    }
    assert.are.same(kept, sets.files(server.files .. "/bucket/run"))
    assert.are.equal(kept[2], server.folder:read(LATEST))
    assert.are.same({}, sets.files(fresh.path .. "/etude"))
    for _, name in ipairs({ "log.jsonl", "log.csv" }) do
      local sent = server.folder:read("files/bucket/logs/" .. name)
      assert.are.equal(without_times(server.folder:read("here/" .. name)), without_times(sent))
    end
    for _, name in ipairs(sets.files(server.files .. "/bucket")) do
      local contents = server.folder:read("files/bucket/" .. name)
      assert.is_nil(contents:find("the%-secret") or contents:find("the%-token"), name)
    end
  end)

  it("trains on while an upload waits, and moves latest only when all has arrived", function()
    server.fault("ep0-ba12-rank0.safetensors", "PUT hold*")
    local note = "note=until grep -qs ba8 " .. LATEST .. "; do sleep 0.01; done"
    runs.kill(cwd, server.env, remote, "note_at=15", note, "kill_at=15", IN_BUCKET[1])
    assert.are.equal("ep0-ba8-rank0.safetensors", server.folder:read(LATEST))
    assert.are.same({}, sets.files(server.files .. "/bucket", "*ba12*"))
  end)

  it("fails if an upload does, and leaves the earlier checkpoints", function()
    server.fault("ep0-ba8-rank0.safetensors", "503*")
    local status, _, stderr = runs.try(cwd, server.env, remote, IN_BUCKET[1])
    assert.are.equal(1, status)
    assert.matches(
      "s3://bucket/run/ep0-ba8-rank0.safetensors: the server answers with status 503",
      stderr,
      1,
      true
    )
    assert.are.equal(1, #sets.files(server.files .. "/bucket", "*.safetensors"))
  end)

  it("is refused before its first step if it cannot save there", function()
    server.fault(".writable", "403*")
    for folder, text in pairs({
      ["s3://bucket/run"] = "status 403",
      [server.url] = "can only be read",
    }) do
      local status, stdout, stderr = runs.try(cwd, server.env, remote, "save=" .. folder)
      assert.are.same({ 1, "" }, { status, stdout })
      assert.matches(text, stderr)
    end
  end)

  it("only warns if a log cannot be sent, and refuses another run's", function()
    server.fault("log.csv", "PUT 503*")
    local output, warnings = runs.finish(cwd, server.env, remote, IN_BUCKET[2])
    assert.are.equal(whole, output)
    assert.are.equal(
      40 + 1,
      select(2, io.open(warnings:match("it is kept as (%S+)")):read("a"):gsub("\n", ""))
    )
    server.folder:write("files/bucket/logs/log.jsonl", "of another run")
    local _, _, stderr = runs.try(cwd, server.env, remote, "save=other", IN_BUCKET[2])
    assert.matches("s3://bucket/logs/log.jsonl holds the log of another run", stderr, 1, true)
  end)

  it("sets a damaged checkpoint aside, and can be loaded by its link from S3 or the web", function()
    runs.finish(cwd, server.env, remote, "duration=12ba", IN_BUCKET[1])
    for index, folder in ipairs({ "s3://bucket", server.url .. "/bucket" }) do
      local load = "load=" .. folder .. "/run/latest-rank0.safetensors"
      runs.check_resumed(whole, runs.finish(cwd, server.env, remote, "save=" .. index, load), 12)
    end
    local _, described = command.run(
      { "inspect", "s3://bucket/run/latest-rank0.safetensors" },
      { env = server.env }
    )
    assert.matches("epoch 0, batch 12", described)

    local newest = "files/bucket/run/ep0-ba12-rank0.safetensors"
    server.folder:write(newest, server.folder:read(newest):sub(1, -2) .. "x")
    local resumed, warnings = runs.finish(cwd, server.env, remote, IN_BUCKET[1])
    runs.check_resumed(whole, resumed, 8)
    assert.matches("s3://bucket/run/ep0-ba12-rank0.safetensors: ", warnings, 1, true)
    assert.are.equal(1, #sets.files(server.files, "*.damaged"))
  end)
end)
