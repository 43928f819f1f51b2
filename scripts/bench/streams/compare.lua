-- Usage: etude run compare.lua SCRATCH. Runs Etude and the peer in turn, and prints the medians.
local etude = require("etude")
local native = require("etude.native")

local HERE = arg[0]:match("^(.*)/") or "."
local seaweedfs = dofile(HERE .. "/../../lib/seaweedfs.lua")

local ROUNDS, PEER_SECONDS, SHARD_SIZE, IMAGE_BYTES = 3, 90, "4mb", 28 * 28
local REMOTE = seaweedfs.BUCKET .. "/fashion"

local scratch = arg[1]
local server <close> = seaweedfs.start(scratch .. "/server")

---@param ... string|integer The program and its arguments.
---@return table<string, number> figures From lines of a name and a number.
local function run(...)
  local words = { "env" }
  for name, value in pairs(server.env) do
    table.insert(
      words,
      value and #words + 1 or 2,
      value and name .. "=" .. value or "--unset=" .. name
    )
  end
  table.move({ ... }, 1, select("#", ...), #words + 1, words)
  for index, word in ipairs(words) do
    words[index] = "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
  end
  local output, figures = assert(io.popen(table.concat(words, " "))), {}
  for name, figure in output:read("a"):gmatch("(%S+) (%S+)\n") do
    figures[name] = tonumber(figure)
  end
  assert(output:close())
  return figures
end

---An array and an integer are what the peer decodes fastest.
local function write_data_set()
  local writer <close> = etude.data.MDSWriter({
    out = scratch .. "/fashion",
    columns = { image = "ndarray:uint8:28,28", label = "int" },
    compression = "zstd",
    size_limit = SHARD_SIZE,
  })
  local loader = etude.data.Loader(etude.data.fashion_mnist("train"), { batch_size = 1000 })
  for batch in loader:batches() do
    local pixels = native.log_elements((batch.input * 255):round():to("uint8"))
    for row, label in ipairs(batch.target:totable()) do
      writer:write({
        image = pixels:sub((row - 1) * IMAGE_BYTES + 1, row * IMAGE_BYTES),
        label = label,
      })
    end
  end
end

---Its workers now and then spoil each other's download and hang, so a round may be run again.
---@param cache string
---@return table<string, number>
local function run_peer(cache)
  local python = assert(os.getenv("ETUDE_STREAMING_PYTHON"))
  local words = { "timeout", PEER_SECONDS, python, "-B", HERE .. "/read.py", REMOTE, cache }
  local done, figures = pcall(run, table.unpack(words))
  if done then
    return figures
  end
  etude.warn("mosaicml-streaming failed, and gets another try")
  words[#words] = cache .. "-again"
  return run(table.unpack(words))
end

---@param rounds table<string, number>[]
---@param name string
---@return number
local function median(rounds, name)
  local values = {}
  for index, figures in ipairs(rounds) do
    values[index] = figures[name]
  end
  table.sort(values)
  return values[(#values + 1) // 2]
end

write_data_set()
run(arg[-1], "run", HERE .. "/upload.lua", scratch .. "/fashion", REMOTE)
local ours, theirs = {}, {}
for round = 1, ROUNDS do
  local cache = ("%s/cache-%d"):format(scratch, round)
  ours[round] = run(arg[-1], "run", HERE .. "/read.lua", REMOTE, cache .. "-ours")
  theirs[round] = run_peer(cache)
end
for _, name in ipairs({ "server", "cache", "map" }) do
  local own, peer = median(ours, name), median(theirs, name)
  print(
    ("%-7s %5.1fx mosaicml-streaming (%.0f against %.0f samples/s)"):format(
      name,
      own / peer,
      own,
      peer
    )
  )
end
run(arg[-1], "run", HERE .. "/billion.lua", scratch .. "/billion", "write")
local large = run(arg[-1], "run", HERE .. "/billion.lua", scratch .. "/billion")
local found = "one of a billion samples is found after %.2f s, in %.0f MB"
print(found:format(large.seconds, large.megabytes))
