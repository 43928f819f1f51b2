local command = require("support.command")
local etude = require("etude")
local sets = require("lua.streaming.support.sets")
local tables = require("etude.tables")

local data, refuses, it = etude.data, sets.refuses, sets.it_with_network
local SHARD = "shard.00001.mds.zstd"

local server, cache
before_each(function()
  server = sets.serve()
  cache = server.folder.path .. "/cache"
  sets.numbers(server.files .. "/set", 60, { compression = "zstd" })
end)
after_each(function()
  server:__close()
end)

local function open(patience, options)
  local store =
    etude.Store(server.url .. "/set", tables.merge({ retries = 2, pause = 0.001 }, patience or {}))
  return data.Streaming(tables.merge({ remote = store, cache = cache }, options or {}))
end

describe("a server", function()
  for _, fault in ipairs({ "503", "429", "reset", "truncate", "corrupt", "shorten", "lengthen" }) do
    it("that fails twice is tried again: " .. fault, function()
      server.fault(SHARD, fault, fault)
      assert.are.same(sets.range(1, 60), sets.ids(open()))
      assert.is_true(#server:requests(SHARD) >= 2)
    end)
  end

  for fault, text in pairs({
    ["404"] = "the server answers with status 404",
    ["403"] = "the server answers with status 403",
    ["503"] = "status 503, Refused (tried 3 times)",
    truncate = "(tried 3 times)",
    reset = "(tried 3 times)",
    corrupt = "it is damaged: its xxh64 is",
    shorten = "bytes, but the index says",
    lengthen = "it has more than the",
  }) do
    it(
      "that keeps failing is an error that names the shard, and spoils nothing: " .. fault,
      function()
        server.fault(SHARD, fault .. "*")
        local dataset = open()
        for _, read in ipairs({
          sets.ids,
          function()
            dataset:get(21)
          end,
        }) do
          assert.matches(
            server.url .. "/set/" .. SHARD .. ": ",
            refuses(function()
              read(dataset)
            end, text),
            1,
            true
          )
        end
        assert.are.same({}, sets.files(cache, "*-1.shard*"))
        server.fault(SHARD)
        assert.are.same(sets.range(1, 60), sets.ids(dataset))
        assert.are.equal(21, dataset:get(21).id)
      end
    )
  end

  it("is asked once for what it refuses, and then for the rest of what broke off", function()
    local dataset = open()
    server.fault(SHARD, "403", "truncate", "unranged")
    refuses(function()
      dataset:get(21)
    end, "status 403")
    assert.are.equal(1, #server:requests(SHARD))
    assert.are.equal(21, dataset:get(21).id)
    local half = #server.folder:read("files/set/" .. SHARD) // 2
    assert.are.equal(("bytes=%d- "):format(half), server:requests(SHARD)[3].authorization)
  end)

  it("that stalls is given up on, and tried again", function()
    server.fault("shard.00000.mds.zstd", "stall")
    server.fault(SHARD, "trail")
    assert.are.same(sets.range(1, 60), sets.ids(open({ timeout = 0.5 })))
    server.fault(SHARD, "stall*")
    refuses(function()
      open({ timeout = 0.5, retries = 0 }, { cache = cache .. "2" }):get(21)
    end, SHARD .. ": the server stalls")
  end)

  it("that stalls cannot hold the loader past its timeout, or keep it from closing", function()
    server.fault(SHARD, "stall*")
    refuses(function()
      sets.ids(open({ timeout = 1000 }), { batch_size = 16, timeout = 0.2 })
    end, "after its timeout of 0.2 s, waiting for " .. server.url .. "/set/" .. SHARD)
    assert.are.same({}, sets.files(cache, "*.part"))
  end)

  it("is followed to another path, but not to another server", function()
    local other <close> = sets.serve()
    assert(os.rename(server.files .. "/set/" .. SHARD, server.files .. "/moved"))
    server.fault(SHARD, "/moved", other.url .. "/moved?signature=hidden")
    assert.are.equal(21, open():get(21).id)
    local problem = refuses(function()
      open({}, { cache = cache .. "2" }):get(21)
    end, ("redirects to %s, which is contacted only if you name it"):format(other.url))
    assert.is_nil(problem:find("hidden"))
    assert.are.same({}, other:requests())
  end)

  it("gets the login and the query of the address, which no message has", function()
    local remote = server.url:gsub("//", "//me:p%%40ss-hidden@") .. "?token=hidden"
    server.fault(SHARD, "403*")
    local problem = refuses(function()
      sets.ids(data.Streaming({ remote = remote, split = "set", cache = cache }))
    end, server.url .. "/set/" .. SHARD)
    assert.is_nil(problem:find("hidden"))
    local request = server:requests(SHARD)[1]
    assert.are.equal("/set/" .. SHARD .. "?token=hidden", request.target)
    assert.are.equal(" Basic bWU6cEBzcy1oaWRkZW4=", request.authorization)
  end)
end)

describe("the first batch", function()
  local function hold_shards(hashes, count)
    sets.numbers(server.files .. "/plain", count, { hashes = hashes })
    for number = 0, count // 20 - 1 do
      server.fault(("shard.%05d.mds"):format(number), "whole hold*")
    end
    return data.Streaming({ remote = server.url .. "/plain", cache = cache })
  end

  it("is read by ranges while plain shards without a hash are on their way", function()
    local options = { batch_size = 16, shuffle = true, timeout = 30 }
    local ids = sets.ids(hold_shards({}, 60), options)
    assert.are.same(sets.ids(data.Streaming({ remote = server.files .. "/plain" }), options), ids)
    assert.are.same({}, sets.files(cache, "*.shard"))
  end)

  it("waits for shards that have a hash", function()
    refuses(function()
      sets.ids(hold_shards({ "xxh64" }, 60), { batch_size = 16, timeout = 0.8 })
    end, "waiting for " .. server.url .. "/plain/shard.00000.mds")
    assert.are.same({ "GET /plain/index.json" }, (server.news()))
  end)

  it("fetches its shards side by side, and shows how far they are", function()
    local cell = { blob = ("x"):rep(2e6) }
    sets.write(
      server.files .. "/large",
      { blob = "bytes" },
      { cell, cell, cell },
      { size_limit = 1 }
    )
    server.fault("shard.00000.mds", "hold*")
    local _, _, stderr = command.run_source(
      [[
      local data = require("etude").data
      local dataset = data.Streaming({ remote = ..., cache = "cache" })
      for _ in data.Loader(dataset, { batch_size = 3, timeout = 1 }):batches() do end
    ]],
      { arguments = { server.url .. "/large" } }
    )
    assert.matches("downloading +%d+%% of 6 MB: 3 shards\n", stderr)
    assert.are.same({ 0, 1, 1 }, {
      #server:requests("shard.00000.mds"),
      #server:requests("shard.00001.mds"),
      #server:requests("shard.00002.mds"),
    })
  end)
end)
