-- Beside mosaicml-streaming, and on SeaweedFS. That takes no write in its first seconds, so the peer
-- goes first.
local command = require("support.command")
local etude = require("etude")
local json = require("etude.data.mds.json")
local runs = require("lua.streaming.support.runs")
local sets = require("lua.streaming.support.sets")
local suite = require("support.suite")
local tables = require("etude.tables")

local SUPPORT = suite.root .. "/tests/lua/streaming/support/"

local folder, weed
setup(function()
  folder = command.temporary_folder()
  weed = suite.peers
    and dofile(suite.root .. "/scripts/lib/seaweedfs.lua").start(folder.path .. "/weed")
end)
teardown(function()
  if weed then
    weed:stop()
  end
  folder:remove()
end)

local function run(...)
  local status, stdout, stderr = command.run({ ... }, { env = weed.env, cwd = folder.path })
  assert.are.equal(0, status, stderr)
  return stdout
end

describe("mosaicml-streaming", function()
  suite.it_with_peers("reads what we write, and writes the same bytes itself", function()
    local picture = etude.arange(6):reshape({ 3, 1, 2 }):to("uint8")
    local pixels = { { { 0, 2, 4 }, { 1, 3, 5 } } }
    local cells = { -- the encoding, what we write, and what it should read if that is not the same
      { "int", math.mininteger },
      { "int8", -128 },
      { "uint32", 4294967295 },
      { "float16", 0.5 },
      { "float64", 0.1 },
      { "str_int", 12 },
      { "str_float", 0.25 },
      { "str", "é😀" },
      { "bytes", "ab" },
      { "json", { a = { 1, 2.0, "é\n", json.null }, b = math.huge } },
      { "ndarray", etude.ones({ 2, 1 }), { { 1 }, { 1 } } },
      { "ndarray:uint16", sets.range(1, 300) },
      { "ndarray:int32:1,2", { { -1, 7 } } },
      { "pil", picture, pixels },
      { "list[pil]", { picture }, { pixels } },
    }
    local columns, sample, expected = {}, {}, {}
    for index, cell in ipairs(cells) do
      local name = "é" .. index
      columns[name], sample[name], expected[name] = cell[1], cell[2], cell[3] or cell[2]
    end
    local hashes = tables.sorted_keys(require("etude.native").checksum_kinds())
    sets.write(
      folder.path .. "/ours/plain",
      columns,
      { sample, sample, sample },
      { hashes = hashes, size_limit = 2600 }
    )
    local wanted = { plain = { expected, expected, expected } }
    for _, compression in ipairs({ "gz", "zstd:7", "bz2", "br", "snappy" }) do
      local name = compression:match("%w+")
      sets.write(
        folder.path .. "/ours/" .. name,
        { image = "png" },
        { { image = picture } },
        { compression = compression }
      )
      wanted[name] = { { image = pixels } }
    end

    local stdout = command.output_of({
      suite.streaming_python,
      "-B",
      SUPPORT .. "peer.py",
      folder.path .. "/ours",
    })
    assert.are.same(wanted, json.decode(stdout))
    local names = sets.files(folder.path .. "/ours/plain")
    assert.are.same({ "index.json", "shard.00000.mds", "shard.00001.mds" }, names)
    for _, name in ipairs(names) do
      assert.are.equal(folder:read("ours/plain-again/" .. name), folder:read("ours/plain/" .. name))
    end

    local modes = etude.data.Streaming({ remote = folder.path .. "/ours/modes" })
    assert.are.equal(7, #modes)
    for index = 1, #modes do
      local own = modes:get(index)
      assert.are.same(
        { own.want:totable(), own.want:totable() },
        { own.pil:totable(), own.png:totable() }
      )
    end
  end)
end)

describe("SeaweedFS", function()
  suite.it_with_peers("refuses a wrong signature, and the message has no secret", function()
    local env = tables.merge(weed.env, { AWS_SECRET_ACCESS_KEY = "wrong-secret" })
    local status, _, stderr = command.run({ "inspect", "s3://bucket/set" }, { env = env })
    assert.are.equal(1, status)
    assert.matches(
      "s3://bucket/set/index.json: the server answers with status 403, SignatureDoesNotMatch",
      stderr,
      1,
      true
    )
    assert.is_nil(stderr:find("secret"))
  end)

  suite.it_with_peers("takes every kind of request", function()
    run("run", SUPPORT .. "exercise_store.lua", "s3://bucket/a prefix")
  end)

  suite.it_long_with_peers("lists by pages", function()
    run("run", SUPPORT .. "exercise_store.lua", "s3://bucket/many", "10050")
  end)

  suite.it_with_peers(
    "serves streaming.lua, which ends as it does from a folder and the web",
    function()
      local source = suite.data .. "/mds/fashion-mnist-zstd"
      local copy = [[
      local Store = require("etude").Store
      local from, to = Store(arg[1]), Store(arg[2])
      for name in pairs(from:list()) do
        to:write(name, from:read(name))
      end
    ]]
      local server <close> = sets.serve()
      run("run", folder:write("copy.lua", copy), source, "s3://bucket/fashion")
      run("run", "copy.lua", source, server.files)
      local losses = {}
      for index, remote in ipairs({ source, server.url, "s3://bucket/fashion" }) do
        losses[index] =
          tonumber(run("run", suite.shared .. "/acceptance/streaming.lua", remote, "cache"))
      end
      assert.is_true(losses[1] < 2)
      assert.are.same({ losses[1], losses[1], losses[1] }, losses)
    end
  )

  suite.it_with_peers("holds the data, checkpoints and logs of a run that is killed", function()
    local set = sets.numbers(folder.path .. "/numbers", 400)
    run("run", "copy.lua", set, "s3://bucket/numbers")
    local whole = runs.finish(folder.path, {}, "remote=" .. set)
    local words = { "remote=s3://bucket/numbers", "save=s3://bucket/run", "log=s3://bucket/run" }
    local env = tables.merge(weed.env, { XDG_CACHE_HOME = folder.path .. "/one" })
    runs.kill(folder.path, env, "kill_at=30", table.unpack(words))
    env.XDG_CACHE_HOME = folder.path .. "/another"
    local resumed, warnings = runs.finish(folder.path, env, "cache=empty", table.unpack(words))
    runs.check_resumed(whole, resumed, 24)
    assert.are.equal("", warnings)
    assert.matches("epoch 2, batch 40", run("inspect", "s3://bucket/run/latest-rank0.safetensors"))
  end)
end)
