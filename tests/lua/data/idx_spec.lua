local command = require("support.command")
local etude = require("etude")
local path = require("pl.path")
local published = require("etude.data.published")
local suite = require("support.suite")
local data = etude.data

local function idx_bytes(type_code, shape, elements)
  return string.pack(">xxBB" .. ("I4"):rep(#shape), type_code, #shape, table.unpack(shape))
    .. elements
end

local function to_float32(number)
  return (string.unpack("f", string.pack("f", number)))
end

local function count_threads()
  local status <close> = assert(io.open("/proc/self/status"))
  return tonumber(status:read("a"):match("Threads:%s*(%d+)"))
end

describe("IDX data sets", function()
  local folder = command.folder_for_each_test()

  -- Sample i has the pixels i - 1 and 0, and the label i - 1.
  local function write_ramp(images_name, labels_name)
    local pixels, labels = {}, {}
    for i = 1, 256 do
      pixels[i], labels[i] = string.char(i - 1, 0), string.char(i - 1)
    end
    return folder:write(
      images_name or "images",
      idx_bytes(0x08, { 256, 1, 2 }, table.concat(pixels))
    ),
      folder:write(labels_name or "labels", idx_bytes(0x08, { 256 }, table.concat(labels)))
  end

  it("deliver each byte as exactly x / 255, with its label", function()
    local dataset = data.idx(write_ramp())
    local seen = 0
    for batch in data.Loader(dataset, { batch_size = 100, shuffle = true }):batches() do
      local rows = math.min(100, 256 - seen)
      assert.are.equal(("float32[%d, 1, 1, 2]"):format(rows), batch.input:describe())
      assert.are.equal(("int64[%d]"):format(rows), batch.target:describe())
      local images = batch.input:totable()
      for row, label in ipairs(batch.target:totable()) do
        assert.are.same({ { { to_float32(label / 255), 0 } } }, images[row])
      end
      seen = seen + rows
    end
    assert.are.equal(256, seen)
    assert.are.equal(255, dataset:get(256).target)
    assert.are.same({ { { 1, 0 } } }, dataset:get(256).input:totable())
  end)

  it("come in the order of any other data set, with any number of threads", function()
    local function labels(dataset, num_workers)
      local options = { batch_size = 7, shuffle = true, num_workers = num_workers }
      local seen = {}
      for batch in data.Loader(dataset, options):batches({ epoch = 2, first_batch = 3 }) do
        seen[#seen + 1] = batch.target:totable()
      end
      return seen
    end
    local expected = labels(data.tensors({ target = etude.arange(256) }), 1)
    assert.are.equal(34, #expected)
    local dataset = data.idx(write_ramp())
    for num_workers = 0, 3 do
      assert.are.same(expected, labels(dataset, num_workers))
    end
  end)

  it("stop their threads when the loop is left", function()
    local loader = data.Loader(data.idx(write_ramp()), { batch_size = 1, num_workers = 3 })
    local during
    for batch in loader:batches() do
      during = count_threads()
      if batch.target then
        break
      end
    end
    -- The system may count a thread for a moment after it has been joined.
    local deadline = etude.now() + 10
    repeat
    until count_threads() <= during - 3 or etude.now() > deadline
    assert.is_true(count_threads() <= during - 3)
  end)

  it("leave other types unscaled", function()
    local images = folder:write("images", idx_bytes(0x0B, { 1, 2 }, string.pack(">i2i2", -300, 7)))
    local labels = folder:write("labels", idx_bytes(0x0D, { 1 }, string.pack(">f", 0.5)))
    local sample = data.idx(images, labels):get(1)
    assert.are.same({ -300, 7 }, sample.input:totable())
    assert.are.equal(0.5, sample.target)
  end)

  it("name the file, the cause and the user's line", function()
    local images, labels = write_ramp()
    local function refused(images_path, labels_path, cause)
      local ok, message = pcall(data.idx, images_path, labels_path)
      assert.is_false(ok)
      assert.matches("^[^:]*idx_spec.lua:%d+: .*" .. cause, message)
    end
    local cut = folder:write("cut", idx_bytes(0x08, { 256, 28, 28 }, "abc"))
    refused(cut, labels, "cut: the file is truncated")
    refused(
      images,
      folder:write("few", idx_bytes(0x08, { 1 }, "a")),
      "256 images, but .*few holds 1 labels"
    )
    refused(labels, images, "labels: images are needed")
    refused(images, nil, "needs labels_path")
  end)

  it("are found in a folder, also in torchvision's layout", function()
    write_ramp("a/t10k-images-idx3-ubyte.gz", "a/t10k-labels.idx1-ubyte")
    write_ramp("b/MNIST/raw/train-images-idx3-ubyte", "b/MNIST/raw/train-labels-idx1-ubyte")
    assert.are.equal(256, #data.fashion_mnist("test", folder.path .. "/a"))
    assert.are.equal(256, #data.mnist("train", { folder = folder.path .. "/b" }))
    assert.error_matches(function()
      data.fashion_mnist("train", folder.path .. "/b")
    end, "there is no train%-labels%-idx1%-ubyte")
    assert.error_matches(function()
      data.mnist("valid", folder.path)
    end, "one of 'train', 'test'")
    assert.error_matches(function()
      data.mnist("test", { folder = folder.path, fodler = folder.path })
    end, "did you mean 'folder'")
  end)

  local has_data = suite.with_zlib and path.isdir("/usr/share/datasets/fashion-mnist")
  local it_with_data = suite.it_if(has_data, "needs zlib and dataset-fashion-mnist")

  it_with_data("include Debian's Fashion-MNIST", function()
    -- The figures are NumPy's, from the same files.
    local dataset = data.fashion_mnist("test")
    assert.are.equal(10000, #dataset)
    local last = dataset:get(10000)
    assert.are.same({ 9, 5 }, { dataset:get(1).target, last.target })
    assert.are.same({ 1, 28, 28 }, last.input:shape())
    assert.is_near(24390, last.input:sum():item() * 255, 0.1)
  end)

  suite.it_with_curl("are downloaded once, and only if the checksum matches", function()
    local options =
      { mirror = "file://" .. folder.path .. "/mirror/", cache = folder.path .. "/cache" }
    local sha256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" -- FIPS 180-2
    local original = folder:write("mirror/abc.gz", "abc")
    local function locate()
      return published.locate(
        { name = "set" },
        { name = "abc", bytes = 3, sha256 = sha256 },
        options
      )
    end
    assert.are.equal(folder.path .. "/cache/set/abc.gz", locate())
    assert(os.remove(original))
    assert.are.equal("abc", io.lines(locate())())

    write_ramp("mirror/t10k-images-idx3-ubyte.gz", "mirror/t10k-labels-idx1-ubyte.gz")
    assert.error_matches(function()
      data.mnist("test", options)
    end, "but f7ae60f92e00%x+ was expected")
    assert.is_nil((io.open(folder.path .. "/cache/mnist/t10k-labels-idx1-ubyte.gz")))
  end)
end)
