local command = require("support.command")
local etude = require("etude")
local sets = require("lua.streaming.support.sets")
local tables = require("etude.tables")

local data, refuses = etude.data, sets.refuses
local SHUFFLED = { batch_size = 16, shuffle = true }

local folder, large, small
setup(function()
  folder = command.temporary_folder()
  large = sets.numbers(folder.path .. "/large", 400)
  small = sets.numbers(folder.path .. "/small", 50, {}, 1001)
end)
teardown(function()
  folder:remove()
end)

local function open(options)
  return data.Streaming(tables.merge({ remote = not options.streams and large or nil }, options))
end

describe("a streaming data set", function()
  it("gives its samples in order, or each once in another order in each epoch", function()
    local dataset = open({})
    assert.are.same(sets.range(1, 400), sets.ids(dataset))
    local first, second = sets.ids(dataset, SHUFFLED), sets.ids(dataset, SHUFFLED, { epoch = 1 })
    assert.are.same(sets.range(1, 400), sets.sorted(first))
    assert.are.same(sets.range(1, 400), sets.sorted(second))
    assert.are_not.same(first, second)
    assert.are.same(
      { 400, 4, -4 },
      { dataset:get(-1).id, table.unpack(dataset:get(400).x:totable()) }
    )
  end)

  it("has one order for any threads, batch size, cache and point of entry", function()
    local expected = sets.ids(open({ lanes = 4, window = 2 }), SHUFFLED)
    local cached =
      open({ lanes = 4, window = 2, cache = folder.path .. "/c", download_threads = 3 })
    for _, workers in ipairs({ 0, 5 }) do
      assert.are.same(
        expected,
        sets.ids(cached, { batch_size = 7, shuffle = true, num_workers = workers })
      )
    end
    local rest = sets.ids(cached, SHUFFLED, { epoch = 0, first_batch = 11 })
    assert.are.same(table.move(expected, 177, 400, 1, {}), rest)
    local whole = sets.ids(cached, { batch_size = 150, shuffle = true, drop_last = true })
    assert.are.same(table.move(expected, 1, 300, 1, {}), whole)
  end)

  it("joins a batch as any data set's is joined", function()
    local columns = { text = "str", score = "float64", list = "json", row = "ndarray" }
    local samples = {}
    for index, length in ipairs({ 2, 2, 2, 3 }) do
      samples[index] =
        { text = "t" .. index, score = index / 2, list = { index }, row = etude.ones({ length }) }
    end
    local set = sets.write(folder.path .. "/mixed", columns, samples)
    local next_batch, state, _, closing =
      data.Loader(open({ remote = set }), { batch_size = 2 }):batches()
    local _ <close>, batch = closing, next_batch(state)
    assert.are.same({ "t1", "t2" }, batch.text)
    assert.are.same(
      { "float32[2]", "int64[2, 1]", "float32[2, 2]" },
      { batch.score:describe(), batch.list:describe(), batch.row:describe() }
    )
    refuses(next_batch, "sample 4: 'row' is a tensor, float32[3], but in sample 3")
  end)

  it("reads a split, and chosen columns under other names", function()
    local dataset =
      open({ remote = "file://" .. folder.path, split = "small", columns = { target = "id" } })
    assert.are.same({ target = 1001 }, dataset:get(1))
  end)

  it("refuses what cannot be meant", function()
    for text, options in pairs({
      ["did you mean 'id'"] = { columns = { "ids" } },
      ["'../large' is no folder below"] = { split = "../large" },
      ["which is never written to"] = { cache = large .. "/a/../cache" },
      ["there is no store for gs:// addresses"] = { remote = "gs://bucket" },
      ["shuffle is an option of the Loader"] = { shuffle = true },
      ["a size such as '64mb'"] = { cache_limit = "lots" },
      ["a transform needs an image as the field input"] = { transform = {} },
      ["every stream, or to none"] = {
        streams = { { remote = large, proportion = 1 }, { remote = small } },
      },
      ["leave out epoch_size"] = { streams = { { remote = large, choose = 5 } }, epoch_size = 9 },
      ["only one of"] = { streams = { { remote = large, choose = 5, ["repeat"] = 2 } } },
      ["counting each repeat"] = { streams = { { remote = large, repeats = 1e30 } } },
    }) do
      refuses(function()
        open(options)
      end, text)
    end
    assert.are.equal(21, #sets.files(large))
  end)

  it("opens an index of a billion samples, and enters its epoch anywhere", function()
    local entry = '{"column_names": ["id"], "column_encodings": ["int"], "column_sizes": [8], '
      .. '"format": "mds", "version": 2, "samples": 100000, '
      .. '"raw_data": {"basename": "shard-%d", "bytes": 1200008}}'
    local entries = {}
    for number = 1, 10000 do
      entries[number] = entry:format(number)
    end
    folder:write(
      "huge/index.json",
      '{"version": 2, "shards": [' .. table.concat(entries, ",") .. "]}"
    )
    local dataset = open({ remote = folder.path .. "/huge" })
    assert.are.equal(1000000000, #dataset)
    refuses(function()
      dataset:get(987654321)
    end, "huge/shard-9877: cannot open it")
    refuses(function()
      sets.ids(dataset, SHUFFLED, { epoch = 3, first_batch = 62000000 })
    end, "cannot open it")
  end)
end)

describe("a mixture", function()
  local function tally(ids)
    local times, of_small = {}, 0
    for _, id in ipairs(ids) do
      times[id], of_small = (times[id] or 0) + 1, of_small + (id > 1000 and 1 or 0)
    end
    return times, of_small
  end

  it("by proportion has those shares of the epoch", function()
    local streams = { { remote = large, proportion = 1 }, { remote = small, proportion = 3 } }
    assert.are.equal(450, #open({ streams = streams }))
    local ids = sets.ids(open({ streams = streams, epoch_size = "0.2k" }), SHUFFLED)
    local times, of_small = tally(ids)
    assert.are.same({ 200, 150 }, { #ids, of_small })
    for id, count in pairs(times) do
      assert.are.equal(id > 1000 and 3 or 1, count)
    end
  end)

  it("by repeats and counts has whole passes and then a part, as get does", function()
    local dataset =
      open({ streams = { { remote = large, choose = 30 }, { remote = small, repeats = 2.3 } } })
    local ids = sets.ids(dataset)
    local times, of_small = tally(ids)
    assert.are.same({ 145, 115 }, { #dataset, of_small })
    for id = 1001, 1050 do
      assert.is_true(times[id] == 2 or times[id] == 3)
    end
    for index, id in ipairs(ids) do
      assert.are.equal(id, dataset:get(index).id)
    end
  end)

  it("draws its part anew in each epoch, from every shard, unless that is fixed", function()
    local function part(method, epoch)
      local dataset = open({ epoch_size = 10, sampling_method = method })
      return sets.sorted(sets.ids(dataset, SHUFFLED, { epoch = epoch }))
    end
    assert.are.same(part("fixed", 0), part("fixed", 1))
    local shards = {}
    for epoch = 0, 11 do
      for _, id in ipairs(part("balanced", epoch)) do
        shards[(id - 1) // 20 + 1] = true
      end
    end
    assert.are.equal(20, #tables.sorted_keys(shards))
  end)

  it("has another fingerprint for any change to its data or its order, and for no other", function()
    local seen = {}
    for _, options in ipairs({
      {},
      { remote = small },
      { lanes = 8 },
      { window = 3 },
      { epoch_size = 99 },
    }) do
      seen[open(options).fingerprint] = true
    end
    assert.are.equal(5, #tables.sorted_keys(seen))
    local copy = sets.numbers(folder.path .. "/copy", 400)
    assert.is_true(
      seen[open({ remote = copy, cache = folder.path .. "/d" }):map(print).fingerprint]
    )
  end)
end)

describe("map", function()
  local function noisy(sample)
    return { id = sample.id * 2, noise = etude.randn({ 1 }) }
  end

  it("keeps the order of a streaming data set, and keys its draws by sample", function()
    local function epoch(batch_size)
      local ids, noise = {}, {}
      local dataset = open({}):map(noisy):map(function(sample)
        return { id = sample.id // 2, noise = sample.noise }
      end)
      for batch in data.Loader(dataset, { batch_size = batch_size, shuffle = true }):batches() do
        table.move(batch.id:totable(), 1, #batch.id, #ids + 1, ids)
        table.move(batch.noise:totable(), 1, #batch.id, #noise + 1, noise)
      end
      return { ids, noise }
    end
    assert.are.same(sets.ids(open({}), SHUFFLED), epoch(16)[1])
    assert.are.same(epoch(16), epoch(50))
    refuses(function()
      sets.ids(open({}):map(function() end))
    end, "sample 1 must be a table of fields")
  end)

  it("works on every other kind of data set", function()
    local images = folder:write("images", string.pack(">I4I4I4I4", 0x803, 2, 1, 1) .. "\0\255")
    local labels = folder:write("labels", string.pack(">I4I4", 0x801, 2) .. "\3\4")
    local sheet = folder:write("table.csv", "a,y\n0.5,no\n1.5,yes\n")
    local own = setmetatable({
      get = function(_, index)
        return { target = index }
      end,
    }, {
      __len = function()
        return 2
      end,
    })
    local function last(sample)
      local target = sample.target
      return { id = etude.is_tensor(target) and target:flatten():totable()[1] or target }
    end
    assert.are.same(
      { 7, 8 },
      sets.ids(data.tensors({ target = etude.tensor({ 7, 8 }, "int64") }):map(last))
    )
    assert.are.same({ 3, 4 }, sets.ids(data.idx(images, labels):map(last)))
    assert.are.same({ 3, 4 }, sets.ids(data.idx(images, labels, { transform = {} }):map(last)))
    assert.are.same({ 0, 1 }, sets.ids(data.Table(sheet, { target = "y" }):map(last)))
    assert.are.same({ 1, 2 }, sets.ids(data.map(own, last)))
    local reading = { tokenizer = etude.Tokenizer.bytes(), length = 2, cache = folder.path .. "/t" }
    assert.are.same(
      { 98, 100 },
      sets.ids(data.Text(folder:write("a.txt", "abcde"), reading):map(last))
    )
  end)
end)

describe("a transform", function()
  local T = data.transforms

  it("acts on the image and its mask, on the loader's threads or after a function", function()
    local image = etude.tensor({ { { 0, 51, 255 } } }, "uint8")
    local mask = etude.tensor({ { 1, 2, 255 } }, "uint8")
    local set = sets.write(
      folder.path .. "/pairs",
      { image = "pil", mask = "pil" },
      { { image = image, mask = mask } }
    )
    local function double(x)
      return x * 2
    end
    local options = {
      remote = set,
      columns = { input = "image", target = "mask" },
      channels = 1,
      ignore_index = 255,
    }
    for scale, transform in ipairs({
      { T.RandomHorizontalFlip(1) },
      { T.RandomHorizontalFlip(1), double },
    }) do
      local dataset = open(tables.merge(options, { transform = transform }))
      local batch = data.Loader(dataset, { batch_size = 1 }):batches()()
      assert.are.same({ { { -1, 2, 1 } } }, batch.target:totable())
      assert.are.same({ { { { 5 * scale, scale, 0 } } } }, (batch.input * 5):round():totable())
      local restored = dataset:map(tables.merge):with_steps({ T.RandomHorizontalFlip(1) })
      assert.are.same({ { 1, 2, -1 } }, restored:get(1).target:totable())
    end
  end)
end)
