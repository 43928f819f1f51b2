local etude = require("etude")
local inputs = require("limits.support.inputs")
local native = require("etude.native")

-- A shard's entry in an index, with any of these parts.
local function entry(parts)
  local json = '{"format":"mds","version":2,"samples":1,'
    .. '"column_names":[%s],"column_encodings":[%s],"column_sizes":[%s],'
    .. '"raw_data":{"basename":"shard","bytes":%d},"more":%s}'
  local columns = parts.columns or 1
  return json:format(
    inputs.numbered(columns, ('"%s#"'):format(parts.prefix or "c")),
    inputs.numbered(columns, '"bytes"'),
    inputs.numbered(columns, "null"),
    parts.bytes or 100,
    parts.more or "null"
  )
end

local function index(entries)
  return ('{"version":2,"shards":[%s]}'):format(entries)
end

local function open(options)
  options.remote, options.cache = "set", "cache"
  return etude.data.Streaming(options)
end

local function load_index()
  assert(native.load_mds_index(etude.Store("set")._native))
end

-- Completes a case whose `json` gives the text of an index.
local function indexed(case)
  function case.files(amount, folder)
    folder:write("set/index.json", case.json(amount))
  end
  case.try = case.try or load_index
  return case
end

local function write_and_read(encoding, value)
  local writer = etude.data.MDSWriter({ out = "set", columns = { cell = encoding } })
  writer:write({ cell = value })
  writer:finish()
  assert(open({}):get(1).cell)
end

return {
  heading = "MDS",
  indexed({
    what = "Shard, unpacked",
    limit = (4 << 30) - 1,
    says = "the size of shard is not from 0 to 4 GiB",
    json = function(bytes)
      return index(entry({ bytes = bytes }))
    end,
  }),
  {
    what = "Index",
    limit = 1 << 30,
    says = "it is past the limit of 1 GiB",
    at_limit = false,
    files = function(bytes, folder)
      inputs.sparse(folder, "set/index.json", "{", bytes)
    end,
    try = load_index,
  },
  indexed({
    what = "JSON values in an index, outside its shards' entries",
    limit = 1 << 22,
    says = "has 4194305 values, and the limit is 4194304",
    at_limit = "long",
    mib = 512,
    json = function(values)
      return inputs.filled('{"version":2,"shards":[],"more":FILL}', values)
    end,
  }),
  indexed({
    what = "JSON values in a shard's entry",
    limit = 65536,
    says = "has 65537 values, and the limit is 65536",
    json = function(values)
      return index(inputs.filled(entry({ more = "FILL" }), values))
    end,
  }),
  indexed({
    what = "Columns",
    limit = 4096,
    says = "past the limit of 4096 columns",
    json = function(columns)
      return index(entry({ columns = columns }))
    end,
  }),
  indexed({
    what = "Different sets of columns in a data set",
    limit = 1024,
    says = "or of 1024 sets of them",
    json = function(sets)
      local entries = inputs.list(sets, function(number)
        return entry({ prefix = number })
      end)
      return index(table.concat(entries, ","))
    end,
  }),
  {
    what = "Axes of an array in a cell",
    limit = 7,
    says = "with at most 7 sizes",
    try = function(axes)
      write_and_read("ndarray:uint8:" .. inputs.numbered(axes, "1"), inputs.nested(axes, 5))
    end,
  },
  {
    what = "Depth of a table in a `json` cell that is written",
    limit = 200,
    says = "within more than 200 others",
    try = function(others)
      write_and_read("json", inputs.nested(others + 1))
    end,
  },
  indexed({
    what = "Shards in an epoch, counting each repeat",
    limit = 1 << 22,
    says = "past the limit of 4194304 shards",
    json = function()
      return index(entry({}))
    end,
    try = function(repeats)
      assert(#open({ epoch_size = repeats }) == repeats)
    end,
  }),
  {
    what = "a shard is not unpacked past its stated size",
    says = "it unpacks past its stated size of 100 bytes",
    needs = "zlib",
    files = function(_, folder)
      local packed = native.compress(("\0"):rep(1 << 20), "gz"):rep(1000)
      local fields = 'null,"compression":"gz","zip_data":{"basename":"shard.gz","bytes":%d}'
      folder:write("set/shard.gz", packed)
      folder:write("set/index.json", index(entry({ more = fields:format(#packed) })))
    end,
    try = function()
      open({}):get(1)
    end,
  },
  {
    what = "a column with a huge name is not compared with a misspelt one",
    says = "did you mean 'long",
    try = function()
      local name = "long" .. ("g"):rep(90)
      require("etude.errors").unknown("set", "column", name, { ("a"):rep(10000000), name .. "s" })
    end,
  },
}
