-- What a run keeps in a bucket, which is on a server of the test's own.
local command = require("support.command")
local sets = require("lua.streaming.support.sets")
local small_run = require("support.small_run")

describe("a run in a bucket", function()
  local function run(server, source)
    local recipe = small_run.recipe(server.folder, source)
    local status, stdout, stderr = command.run(
      { "run", recipe },
      { env = server.env, cwd = server.folder.path }
    )
    assert.are.equal(0, status, stderr)
    return stdout, stderr
  end

  sets.it_with_network("resumes from a checkpoint whose header is over 64 KiB", function()
    local server <close> = sets.serve()
    local printed = run(
      server,
      [[
      local notes = { name = "Notes", text = ("x"):rep(70000), init = function() end }
      local options = { autoresume = true, save_interval = "1ba", callbacks = { notes } }
      small_run.crash_after(2, "s3://bucket/saves", options)
      notes.text = ""
      local trainer <close> = small_run.trainer("s3://bucket/saves", options)
      print(trainer.state.timestamp.batch, #notes.text)
    ]]
    )
    assert.are.equal("2\t70000\n", printed)
    local header_bytes =
      string.unpack("<i8", server.folder:read("files/bucket/saves/1.safetensors"))
    local ranges = {}
    for _, request in ipairs(server:requests("1.safetensors")) do
      ranges[#ranges + 1] = request.method == "GET" and request.authorization:match("^%S*") or nil
    end
    assert.are.same({ "bytes=0-65535", "bytes=65536-" .. header_bytes + 7 }, ranges)
  end)

  sets.it_with_network("keeps each earlier log when it has to start again", function()
    local server <close> = sets.serve()
    local _, warnings = run(
      server,
      [[
      for try = 1, 3 do
        local log = etude.loggers.JSONLines({ filename = "s3://bucket/log.jsonl" })
        local marker = { fit_start = function(_, _, logger) logger:log_metrics({ try = try }) end }
        local options = { autoresume = true, loggers = { log }, callbacks = { marker } }
        small_run.crash_after(1, "saves", options)
      end
    ]]
    )
    assert.matches("is kept as s3://bucket/log.jsonl.earlier-2", warnings, 1, true)
    for try, ending in ipairs({ ".earlier-1", ".earlier-2", "" }) do
      local log = server.folder:read("files/bucket/log.jsonl" .. ending)
      assert.are.equal(tostring(try), log:match('"try": ?(%d)'))
    end
  end)
end)
