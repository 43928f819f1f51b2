local command = require("support.command")
local etude = require("etude")
local sets = require("lua.streaming.support.sets")
local suite = require("support.suite")

local data, refuses = etude.data, sets.refuses

local folder = command.folder_for_each_test()

local count = 0
local function round_trip(encoding, value, options)
  count = count + 1
  local out = sets.write(
    folder.path .. "/" .. count,
    { cell = encoding },
    { { cell = value } },
    options
  )
  return data.Streaming({ remote = out, cache = folder.path .. "/cache" }):get(1).cell
end

describe("MDSWriter", function()
  it("lays out a shard and the index as the format says", function()
    local samples = { { b = "hi", a = -2 }, { b = "", a = 258 } }
    sets.write(folder.path, { b = "str", a = "int16" }, samples, { hashes = {} })
    local config = '"column_encodings": ["int16", "str"], "column_names": ["a", "b"], '
      .. '"column_sizes": [2, null], "compression": null, "format": "mds", "hashes": []'
    local text = "{" .. config .. ', "size_limit": 67108864, "version": 2}'
    local start = 16 + #text
    local shard = string.pack("<I4I4I4I4", 2, start, start + 8, start + 14)
      .. text
      .. "\2\0\0\0\xFE\xFFhi\0\0\0\0\2\1"
    assert.are.equal(shard, folder:read("shard.00000.mds"))
    local entry = ', "raw_data": {"basename": "shard.00000.mds", "bytes": %d, "hashes": {}}, '
      .. '"samples": 2, "size_limit": 67108864, "version": 2, "zip_data": null}], "version": 2}'
    assert.are.equal('{"shards": [{' .. config .. entry:format(#shard), folder:read("index.json"))
  end)

  it("refuses a value that does not fit its column, and goes on", function()
    local writer =
      data.MDSWriter({ out = folder.path, columns = { n = "uint8", a = "ndarray:int8:2" } })
    for text, sample in pairs({
      ["sample 1, column 'n': it must be an integer in the range of uint8, but is 256"] = {
        n = 256,
        a = { 1, 2 },
      },
      ["column 'n': it must be an integer in the range of uint8, but is nil"] = { a = { 1, 2 } },
      ["it must be in the range of int8, but is 200"] = { n = 1, a = { 1, 200 } },
      ["it must be of integers"] = { n = 1, a = { 1, 0.5 } },
      ["it must be of the shape [2]"] = { n = 1, a = { 1, 2, 3 } },
      ["it must be 2 bytes long"] = { n = 1, a = "abc" },
    }) do
      refuses(function()
        writer:write(sample)
      end, text)
    end
    writer:write({ n = 255, a = { -128, 127 }, other = "left out" })
    writer:finish()
    local read = data.Streaming({ remote = folder.path })
    assert.are.same({ 1, 255, { -128, 127 } }, { #read, read:get(1).n, read:get(1).a:totable() })
  end)

  it("refuses wrong settings, and a data set that is there", function()
    sets.numbers(folder.path, 3)
    for text, options in pairs({
      ["holds a data set already"] = {},
      ["MDS has no encoding 'float'"] = { columns = { a = "float" } },
      ["a pickle is a Python program"] = { columns = { a = "pkl" } },
      ["there is no compression 'zip'"] = { compression = "zip" },
      ["the levels of zstd run from 1 to 22"] = { compression = "zstd:23" },
      ["did you mean 'sha256'"] = { hashes = { "sha265" } },
    }) do
      options.out, options.columns = folder.path, options.columns or { a = "int" }
      refuses(function()
        data.MDSWriter(options)
      end, text)
    end
    sets.numbers(folder.path, 5, { overwrite = true })
    assert.are.equal(5, #data.Streaming({ remote = folder.path }))
  end)

  it("writes no index if its block fails", function()
    refuses(function()
      sets.write(
        folder.path,
        { a = "int" },
        { { a = 1 }, { a = 2 }, { a = "x" } },
        { size_limit = 1 }
      )
    end, "sample 3")
    refuses(function()
      data.Streaming({ remote = folder.path })
    end, "is no MDS data set")
  end)
end)

describe("a cell", function()
  it("keeps numbers at the ends of their ranges", function()
    for encoding, value in pairs({
      int = math.mininteger,
      int8 = -128,
      int32 = -(1 << 31),
      uint16 = 65535,
      uint32 = (1 << 32) - 1,
      uint64 = -1,
      float16 = 65504.0,
      float32 = -math.huge,
      float64 = 0.1,
      str_int = -12,
      str_float = 1e-7,
      str_decimal = "1E+30",
      bytes = "\0\xFF",
      str = "é\0",
    }) do
      local read = round_trip(encoding, value)
      assert.are.same({ value, math.type(value) }, { read, math.type(read) }, encoding)
    end
    assert.are.equal("18446744073709551616", round_trip("str_int", "18446744073709551616"))
  end)

  it("keeps JSON, with what only Python writes", function()
    local value =
      { ["é😀"] = { 1, 2.0, 'a "NaN" \\', false, data.null }, far = -math.huge, no = 0 / 0 }
    local read = round_trip("json", value)
    assert.is_true(read.no ~= read.no)
    read.no, value.no = nil, nil
    assert.are.same(value, read)
    assert.are.equal("float", math.type(read["é😀"][2]))
    local text = '{"far": -Infinity, "no": NaN, '
      .. '"\\u00e9\\ud83d\\ude00": [1, 2.0, "a \\"NaN\\" \\\\", false, null]}'
    assert.matches(text, folder:read(count .. "/shard.00000.mds"), 1, true)
    assert.are.same({ 1e20 }, require("etude.data.mds.json").decode("[100000000000000000000]"))
  end)

  it("keeps arrays in each form, and widens their integers", function()
    local wide = etude.arange(600):reshape({ 2, 300 }):to("int32")
    for _, encoding in ipairs({ "ndarray", "ndarray:uint16", "ndarray:int16:2,300" }) do
      local read = round_trip(encoding, wide)
      assert.are.same({ "int64", wide:totable() }, { read:dtype(), read:totable() })
    end
    assert.are.equal("float16[2]", round_trip("ndarray:float16", { 0.5, 1 }):describe())
  end)

  suite.it_with_images("keeps images, channels first", function()
    for channels = 1, 4 do
      local image = etude.arange(channels * 6):reshape({ channels, 2, 3 }):to("uint8")
      assert.are.same(image:totable(), round_trip("pil", image):totable())
      assert.are.same(image:totable(), round_trip("list[png]", { image, image })[2]:totable())
    end
    local bits = string.pack("<I4I4s4", 9, 1, "1") .. "\xA0\x80"
    assert.are.same({ { { 255, 0, 255, 0, 0, 0, 0, 0, 255 } } }, round_trip("pil", bits):totable())
  end)

  it("that is malformed is refused with its shard, sample and column", function()
    for encoding, cell in pairs({
      ndarray = "\7\4\1x",
      ["ndarray:int16"] = "\4\3ab",
      ["ndarray:uint8"] = "\11" .. ("\xFF"):rep(16),
      pil = string.pack("<I4I4s4", 2, 2, "L") .. "abc",
      ["list[pil]"] = "\0\0\0\0\xFF\xFF\xFF\xFF",
      jpeg = "not a picture",
      str_float = "1,5",
    }) do
      refuses(function()
        round_trip(encoding, cell)
      end, "shard.00000.mds: its sample 1, column 'cell': ")
    end
  end)

  sets.it_with_codecs("survives each codec, under each hash", function()
    local hashes = require("etude.tables").sorted_keys(require("etude.native").checksum_kinds())
    assert.are.equal(17, #hashes)
    local text = ("ab"):rep(500)
    for _, compression in ipairs({ "gz:0", "gz", "zstd:7", "bz2", "br:4", "snappy" }) do
      assert.are.equal(
        text,
        round_trip("str", text, { compression = compression, hashes = hashes })
      )
    end
    assert.are.equal(0, (command.run({ "inspect", folder.path .. "/" .. count })))
  end)
end)

describe("a data set that lies", function()
  local function edit(name, pattern, replacement)
    local text, changes = folder:read("set/" .. name):gsub(pattern, replacement, 1)
    assert.are.equal(1, changes, pattern)
    folder:write("set/" .. name, text)
  end

  local function check_refused(text)
    for _, cache in ipairs({ folder.path .. "/cache", false }) do
      local problem = refuses(function()
        sets.ids(data.Streaming({ remote = folder.path .. "/set", cache = cache or nil }))
      end, text)
      assert.matches(folder.path .. "/set", problem, 1, true)
      if folder:read("set/index.json"):find('"compression": "') then
        break
      end
    end
    assert.are.same({}, sets.files(folder.path .. "/cache", "*.shard*"))
    local status, _, stderr = command.run({ "inspect", folder.path .. "/set" })
    assert.are.equal(1, status)
    assert.matches(text, stderr, 1, true)
  end

  for _, case in ipairs({
    { '"shard.00000.mds"', '"../secret"', "no part of one may be empty, '.' or '..'" },
    { '"shard.00000.mds"', '"/etc/passwd"', "no part of one may be empty" },
    { '"samples": 10', '"samples": 9', "it has 10 samples, but the index says 9" },
    { '"samples": 10', '"samples": -1', "cannot have -1 samples" },
    { '"bytes": %d+', '"bytes": 5000', "but the index says 5000" },
    { '"bytes": %d+', '"bytes": 5000000000', "is not from 0 to 4 GiB" },
    { "%[8, 8%]", "[8, 4]", "the size of the column 'x' is not that of ndarray:float32:2" },
    { '"mds"', '"csv"', "its format is 'csv'" },
    { '"version": 2}$', '"version": 3}', "it needs the version 2" },
    { '"version": 2}$', "", "it is not valid JSON" },
    { '"shards": %[', '"shards": [7, ', "entry 1: " },
  }) do
    it("in its index is refused: " .. case[3], function()
      sets.numbers(folder.path .. "/set", 10, { hashes = {} })
      edit("index.json", case[1], case[2])
      check_refused(case[3])
    end)
  end

  it("about its offsets or its cells is refused", function()
    for place, offset in ipairs({ 0, 0xFFFFFFFF, 30 }) do
      sets.numbers(folder.path .. "/set", 10, { hashes = {}, overwrite = true })
      edit("shard.00000.mds", "^(" .. ("...."):rep(place) .. ")....", function(before)
        return before .. string.pack("<I4", offset)
      end)
      check_refused("shard.00000.mds: the offsets of its samples are out of range")
    end
    sets.write(
      folder.path .. "/set",
      { id = "bytes" },
      { { id = "abc" } },
      { hashes = {}, overwrite = true }
    )
    edit("shard.00000.mds", "\3(...abc)$", "\4%1")
    check_refused("the lengths of the cells of its sample 1 are out of range")
  end)

  sets.it_with_codecs("about the size that a shard unpacks to is refused", function()
    for _, compression in ipairs({ "gz", "zstd", "bz2", "br", "snappy" }) do
      sets.numbers(folder.path .. "/set", 10, { compression = compression, overwrite = true })
      edit("index.json", '"bytes": %d+', '"bytes": 100')
      check_refused("mds." .. compression .. ": it unpacks past its stated size of 100 bytes")
    end
  end)

  sets.it_with_codecs("about a hash is refused, unless validate_hash is false", function()
    local set = sets.numbers(folder.path .. "/set", 10, { hashes = { "sha1", "xxh64" } })
    edit("shard.00000.mds", ".$", "x")
    check_refused("shard.00000.mds: it is damaged: its xxh64 is ")
    refuses(function()
      data.Streaming({ remote = set, validate_hash = "sha1" }):get(1)
    end, "its sha1 is ")
    refuses(function()
      data.Streaming({ remote = set, validate_hash = "md5" }):get(1)
    end, "the index has no md5 for it")
    assert.are.equal(10, #sets.ids(data.Streaming({ remote = set, validate_hash = false })))
  end)

  it("with a pickle is refused, unless that column is left out", function()
    local set = sets.write(
      folder.path .. "/set",
      { id = "int", p = "bytes" },
      { { id = 4, p = "x" } }
    )
    edit("index.json", '"bytes"%]', '"pkl"]')
    refuses(function()
      data.Streaming({ remote = set })
    end, "it holds Python pickles, which are programs that loading would run")
    assert.are.same({ id = 4 }, data.Streaming({ remote = set, columns = { "id" } }):get(1))
  end)
end)

describe("version 1", function()
  local function write_old(second_size)
    local cells = { "a", ("b"):rep(200) }
    folder:write("000000.mds", string.pack("<s8s8", cells[1], cells[2]))
    local head = string.pack("<I4I4I4i8i8i8i8", 0xDA7AD06E, 1, 1, 2, 217, 2, 217)
    folder:write("index.mds", head .. string.pack("<i4BBi4i4", 1, 9, second_size, 1, 4) .. "text")
    return cells
  end

  it("reads sizes of one byte as unsigned", function()
    local cells = write_old(208)
    local dataset = data.Streaming({ remote = folder.path })
    assert.are.same(cells, { dataset:get(1).text, dataset:get(-1).text })
  end)

  it("refuses an index that is cut anywhere, or whose sizes do not add up", function()
    local function open()
      data.Streaming({ remote = folder.path })
    end
    write_old(207)
    refuses(open, "do not add up")
    write_old(208)
    local index = folder:read("index.mds")
    for length = 0, #index - 1 do
      folder:write("index.mds", index:sub(1, length))
      refuses(open, "index.mds: it is ")
    end
  end)
end)
