-- Small data sets, and a server for them that can misbehave.
local dir = require("pl.dir")
local etude = require("etude")
local mock = require("lua.loggers.support.mock")
local native = require("etude.native")
local path = require("pl.path")
local suite = require("support.suite")

local sets = {}

-- A build with the usual libraries has all of these.
local has_codecs, lack = pcall(function()
  for _, name in ipairs({ "gz", "zstd", "bz2", "br", "snappy" }) do
    native.compress("", name)
  end
  return native.checksum("", "xxh64"), native.checksum("", "sha1")
end)
assert(has_codecs or lack:find("ETUDE_WITH_"), lack)
sets.has_codecs = has_codecs
sets.it_with_codecs = suite.it_if(has_codecs, "needs every codec and hash")
sets.it_with_network =
  suite.it_if(suite.with_curl and has_codecs, "needs ETUDE_WITH_CURL, and every codec and hash")

function sets.write(out, columns, samples, options)
  local writer <close> = etude.data.MDSWriter(
    require("etude.tables").merge(options or {}, { out = out, columns = columns })
  )
  for _, sample in ipairs(samples) do
    writer:write(sample)
  end
  return out
end

-- Sample i has the id first + i - 1, and x = { id, -id } / 100. A shard has 20.
function sets.numbers(out, count, options, first)
  local samples = {}
  for index = 1, count do
    local id = (first or 1) + index - 1
    samples[index] = { id = id, x = string.pack("<ff", id / 100, -id / 100) }
  end
  options = require("etude.tables").merge(options or {}, { size_limit = 999 })
  local columns = { id = "int", x = "ndarray:float32:2" }
  local probe =
    etude.data.MDSWriter(require("etude.tables").merge(options, { out = out, columns = columns }))
  options.size_limit = probe._bytes + 20 * 20
  return sets.write(out, columns, samples, options)
end

-- The ids of one epoch, in order.
function sets.ids(dataset, options, start)
  local ids = {}
  for batch in
    etude.data.Loader(dataset, options or { batch_size = 16 }):batches(start or { epoch = 0 })
  do
    table.move(batch.id:totable(), 1, #batch.id, #ids + 1, ids)
  end
  return ids
end

function sets.range(first, last)
  local list = {}
  for value = first, last do
    list[#list + 1] = value
  end
  return list
end

function sets.sorted(list)
  list = table.move(list, 1, #list, 1, {})
  table.sort(list)
  return list
end

function sets.files(folder, pattern)
  local names = {}
  for index, file in ipairs(path.isdir(folder) and dir.getallfiles(folder, pattern) or {}) do
    names[index] = path.relpath(file, folder)
  end
  return sets.sorted(names)
end

function sets.refuses(action, text)
  local done, problem = pcall(action)
  require("luassert").is_false(done, "no error with: " .. text)
  require("luassert").matches(text, problem, 1, true)
  return problem
end

-- It serves `server.files`, whose folder "bucket" is s3://bucket for a process with `server.env`.
function sets.serve()
  local server = mock.start("/tests/lua/streaming/support/faulty_server.lua")
  server.files = server.folder.path .. "/files"
  server.env = {
    AWS_ENDPOINT_URL_S3 = server.url,
    AWS_ACCESS_KEY_ID = "the-id",
    AWS_SECRET_ACCESS_KEY = "the-secret",
    AWS_SESSION_TOKEN = "the-token",
    AWS_MAX_ATTEMPTS = "1",
    AWS_PROFILE = false,
    AWS_CONFIG_FILE = server.folder.path .. "/none",
    AWS_SHARED_CREDENTIALS_FILE = server.folder.path .. "/none",
    XDG_CACHE_HOME = server.folder.path .. "/cache",
  }

  function server.fault(name, ...)
    server.folder:write("faults/" .. name, table.concat({ ... }, "\n"))
  end

  -- The requests since the last call, as "METHOD target", and the same with all their fields.
  local seen = 0
  function server.news()
    local all, lines, fresh = server:requests(), {}, {}
    for index = seen + 1, #all do
      lines[index - seen], fresh[index - seen] =
        all[index].method .. " " .. all[index].target, all[index]
    end
    seen = #all
    return lines, fresh
  end
  return server
end

return sets
