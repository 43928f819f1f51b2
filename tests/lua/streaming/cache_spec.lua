local command = require("support.command")
local etude = require("etude")
local native = require("etude.native")
local sets = require("lua.streaming.support.sets")
local suite = require("support.suite")
local tables = require("etude.tables")

local data, refuses = etude.data, sets.refuses
local SHUFFLED = { batch_size = 16, shuffle = true, num_workers = 3 }

local folder = command.folder_for_each_test()
local remote, cache, shard_bytes
before_each(function()
  remote, cache = sets.numbers(folder.path .. "/set", 400, { hashes = {} }), folder.path .. "/cache"
  shard_bytes = #folder:read("set/shard.00000.mds")
end)

local function open(options)
  return data.Streaming(tables.merge({ remote = remote, cache = cache }, options or {}))
end

describe("the cache", function()
  it("refuses a limit up front, with settings that do fit", function()
    refuses(function()
      open({ cache_limit = shard_bytes - 1 })
    end, ("too small for the largest shard; set cache_limit = '%db'"):format(shard_bytes))
    local problem = refuses(function()
      data.Loader(open({ cache_limit = 5 * shard_bytes }):map(print), SHUFFLED)
    end, ("set cache_limit = '%db' or more, or lanes = 4 and window = 1"):format(
      20 * shard_bytes
    ))
    assert.matches("reads 20 shards at a time", problem)
    assert.are.same({}, sets.files(cache))

    local fitting = open({ cache_limit = 5 * shard_bytes, lanes = 4, window = 1 })
    assert.are.same(sets.range(1, 400), sets.sorted(sets.ids(fitting, SHUFFLED)))
    assert.are.equal(5, #sets.files(cache, "*.shard*"))
  end)

  it("does not serve what a data set held before it was written again", function()
    assert.are.same(sets.range(1, 400), sets.ids(open()))
    sets.numbers(remote, 400, { hashes = {}, overwrite = true }, 501)
    assert.are.same(sets.range(501, 900), sets.ids(open()))
  end)

  it("does not pass an unchecked shard to a reader that checks", function()
    local hashed = sets.numbers(folder.path .. "/hashed", 400, {})
    local shard = folder:read("hashed/shard.00000.mds")
    folder:write("hashed/shard.00000.mds", shard:sub(1, -2) .. string.char(shard:byte(-1) ~ 1))
    sets.ids(open({ remote = hashed, validate_hash = false }))
    refuses(function()
      sets.ids(open({ remote = hashed, download_retry = 0 }))
    end, "shard.00000.mds")
  end)

  it("keeps the login of a misplaced address out of its message", function()
    local problem = refuses(function()
      open({ cache = "http://someone:secret@127.0.0.1/cache" })
    end, "http://127.0.0.1/cache")
    assert.is_nil(problem:find("secret"))
  end)

  it("evicts the shards of other data sets, but no file that is not its own", function()
    folder:write("cache/notes.shard", ("x"):rep(10 * shard_bytes))
    sets.ids(open({ remote = sets.numbers(folder.path .. "/other", 400, { hashes = {} }, 501) }))
    assert.are.same(sets.range(1, 400), sets.ids(open({ cache_limit = 3 * shard_bytes })))
    assert.are.equal(3 + 1, #sets.files(cache, "*.shard"))
    assert.are.equal(10 * shard_bytes, #folder:read("cache/notes.shard"))
  end)

  it("tells apart data sets whose indexes are equal", function()
    local other = sets.numbers(folder.path .. "/other", 400, { hashes = {} }, 501)
    assert.are.equal(folder:read("set/index.json"), folder:read("other/index.json"))
    assert.are.same({ 1, 501 }, { open():get(1).id, open({ remote = other }):get(1).id })
  end)

  it("goes over its limit rather than wait for another reader's shards", function()
    local holder = open({ cache_limit = shard_bytes })
    assert.are.equal(400, holder:get(400).id)
    assert.are.same(sets.range(1, 400), sets.ids(open({ cache_limit = shard_bytes })))
    assert.are.equal(2, #sets.files(cache, "*.shard"))
    assert.are.equal(399, holder:get(399).id)
  end)

  it("replaces a shard that has been cut, and removes what a crash has left", function()
    sets.ids(open())
    local names = sets.files(cache, "*.shard")
    folder:write("cache/" .. names[1], "cut")
    assert(os.rename(cache .. "/" .. names[2], cache .. "/" .. names[2] .. ".part"))
    folder:write("cache/0123456789abcdef-7.shard.part", "left")
    assert.are.same(sets.range(1, 400), sets.ids(open()))
    assert.are.same(names, sets.files(cache))
  end)

  it("does without a shard's file if another reader claims it and is stuck", function()
    open():get(1)
    local name = cache .. "/" .. sets.files(cache)[1]
    assert(os.remove(name))
    local _ <close> = assert(native.lock_file(name .. ".part"))
    assert.are.same(sets.range(1, 400), sets.ids(open({ download_timeout = 0.05 })))
    assert.are.equal(19, #sets.files(cache, "*.shard"))
  end)

  it("is not used for a plain folder unless it is named, and no source is written to", function()
    local before = sets.files(remote)
    local source = "require('etude').data.Streaming({ remote = ... }):get(1)"
    local env = { XDG_CACHE_HOME = cache }
    assert.are.equal(0, (command.run_source(source, { arguments = { remote }, env = env })))
    sets.ids(open({ cache_limit = shard_bytes, cache = folder.path .. "/small" }))
    assert.are.same({ {}, before }, { sets.files(cache), sets.files(remote) })
  end)

  local function share_among_processes(rounds)
    local recipe = folder:write(
      "reader.lua",
      [[
      local data = require("etude").data
      local dataset = data.Streaming({
        remote = arg[1], cache = arg[2], cache_limit = arg[3], lanes = 2, window = 2,
      })
      local loader = data.Loader(dataset, { batch_size = 8, shuffle = true, num_workers = 2 })
      for _ = 1, tonumber(arg[4]) do
        local sum = 0
        for batch in loader:batches() do
          assert((batch.x:select(2, 1) * 100):round():eq(batch.id):all():item())
          sum = sum + batch.id:sum():item()
        end
        assert(sum == 200 * 401)
      end
      print("right")
    ]]
    )
    local line = 'for seed in 1 1 2 3; do "$0" run --seed $seed "$@" & done; wait'
    local _, stdout, stderr = command.execute({
      "sh",
      "-c",
      line,
      suite.command,
      recipe,
      remote,
      cache,
      10 * shard_bytes,
      rounds,
    })
    assert.are.equal(("right\n"):rep(4), stdout, stderr)
    assert.are.same({}, sets.files(cache, "*.part"))
  end

  it("serves processes that evict each other's shards", function()
    share_among_processes(3)
  end)

  suite.it_long("does so for long", function()
    share_among_processes(150)
  end)
end)
