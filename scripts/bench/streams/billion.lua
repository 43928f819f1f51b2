-- Usage: etude run billion.lua FOLDER [write]. Writes an index of a billion samples in 10,000 shards,
-- or opens it and reads one sample from the middle of a shuffled epoch. All entries name one file, which
-- is checked and mapped for each.
local etude = require("etude")

local SHARDS, ROWS, BATCH_SIZE = 10000, 100000, 1

---@param folder string
local function write(folder)
  local writer =
    etude.data.MDSWriter({ out = folder, columns = { id = "int" }, hashes = { "sha1", "xxh64" } })
  for id = 1, ROWS do
    writer:write({ id = id })
  end
  writer:finish()
  local store = etude.Store(folder)
  local entry = assert(store:read("index.json")):match("%[(.*)%]")
  store:write("index.json", '{"shards": [' .. entry:rep(SHARDS, ", ") .. '], "version": 2}')
end

if arg[2] == "write" then
  return write(arg[1])
end
local start = etude.now()

local function report()
  print("seconds " .. etude.now() - start)
  local status <close> = assert(io.open("/proc/self/status"))
  print("megabytes " .. status:read("a"):match("VmHWM:%s*(%d+)") * 1024 / 1e6)
end

local dataset = etude.data.Streaming({ remote = arg[1] })
local loader = etude.data.Loader(dataset, { batch_size = BATCH_SIZE, shuffle = true })
for batch in loader:batches({ epoch = 3, first_batch = #loader * 2 // 3 }) do -- luacheck: ignore 512
  assert(#dataset == SHARDS * ROWS and #batch.id == BATCH_SIZE)
  report()
  break
end
