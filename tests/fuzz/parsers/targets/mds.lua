-- Parts: the index, in which @ stands for the size of the shard; and the one shard.
local etude = require("etude")
local files = require("fuzz.parsers.files")
local made = require("lua.images.made")
local native = require("etude.native")

local data = etude.data
local target = {}

local OLD_MAGIC = 0xDA7AD06E
local PICTURE = etude.ones({ 1, 2, 2 }, "uint8")

local function written(columns, sample, compression)
  local out = files.empty_folder("seed")
  local writer = data.MDSWriter({
    out = out,
    columns = columns,
    compression = compression,
    hashes = {},
    metadata = { classes = { "a", "b" } },
  })
  writer:write(sample)
  writer:write(sample)
  writer:finish()
  local shard = files.read(out .. "/shard.00000.mds" .. (compression and "." .. compression or ""))
  local index = files.read(out .. "/index.json"):gsub('("bytes": ?)' .. #shard, "%1@")
  return { index, shard }
end

function target.seeds()
  local seeds = {
    written({ a = "int", b = "str", c = "float16" }, { a = 1, b = "text", c = 0.5 }),
    written({ a = "json", b = "str_int", c = "str_float" }, { a = { x = { 1 } }, b = 12, c = 0.5 }),
    written({ a = "ndarray", b = "ndarray:uint16:2" }, { a = etude.ones({ 2, 1 }), b = { 1, 2 } }),
    written({ a = "pil", b = "list[png]" }, { a = PICTURE, b = { PICTURE } }),
    written({ a = "jpeg_array" }, { a = { made.jpeg({ { 9 } }) } }),
    {
      string.pack("<I4I4I4i8i8i8i8i4BBi4i4", OLD_MAGIC, 1, 1, 2, 19, 2, 19, 1, 9, 10, 1, 1) .. "a",
      string.pack("<s8s8", "a", "bc"),
    },
  }
  for _, compression in ipairs({ "gz", "zstd", "bz2", "br", "snappy" }) do
    seeds[#seeds + 1] = written({ a = "bytes" }, { a = "abc" }, compression)
  end
  return seeds
end

function target.read(index, shard)
  local set = files.empty_folder("set")
  if index:find("^" .. string.pack("<I4", OLD_MAGIC)) then
    files.write(set .. "/index.mds", index)
    files.write(set .. "/000000.mds", shard)
  else
    files.write(set .. "/index.json", (index:gsub("@", #shard)))
    local name = index:match('"(shard%.00000%.mds%.%w+)"') or "shard.00000.mds"
    files.write(set .. "/" .. name, shard)
  end
  local loaded = native.load_mds_index(etude.Store(set)._native)
  if loaded:facts().shards > 0 then
    assert(not loaded:verify(1), "the shard is refused")
  end
  local cache = files.empty_folder("cache")
  files.read_samples(data.Streaming({ remote = set, cache = cache, download_retry = 0 }))
end

return target
