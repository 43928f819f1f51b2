local command = require("support.command")
local etude = require("etude")
local sets = require("lua.streaming.support.sets")
local suite = require("support.suite")

local data = etude.data

local folder = command.folder_for_each_test()

local function run(...)
  return command.run({ ... }, { cwd = folder.path })
end

local function convert(out, ...)
  local status, stdout, stderr = run("convert", "-o", out, ...)
  assert.are.equal(0, status, stderr)
  return folder.path .. "/" .. out, stdout
end

local function check_same(expected, found)
  assert.are.same({ #expected, expected.classes }, { #found, found.classes })
  for index = 1, #expected do
    for name, value in pairs(expected:get(index)) do
      local own = found:get(index)[name]
      if etude.is_tensor(value) then
        value, own = value:totable(), own:totable()
      end
      assert.are.same(value, own)
    end
  end
end

local function write_picture(name, channels, side)
  local pixels = (etude.rand({ 1, side, side, channels }) * 255):to("uint8")
  folder:write(name, require("etude.logging.images").encode(pixels)[1].png)
end

describe("etude convert", function()
  suite.it_with_images("writes a folder of images that then read as the folder does", function()
    for index, name in ipairs({ "cat/1", "cat/2", "dog/1" }) do
      write_picture("photos/" .. name .. ".png", index == 2 and 1 or 3, 4 + index)
    end
    write_picture("few/dog/1.png", 3, 4)
    local set, said = convert("set", "images", "photos", "--shard-size", "1")
    assert.are.equal("set: 3 samples in 3 shards\n", said)
    local transform = { data.transforms.Resize({ 3, 3 }) }
    local columns = { input = "image", target = "label" }
    check_same(
      data.ImageFolder(folder.path .. "/photos", { transform = transform }),
      data.Streaming({ remote = set, columns = columns, transform = transform })
    )
    assert.are.equal(
      1,
      data.Streaming({ remote = convert("val", "images", "few", "--like", "set") }):get(1).label
    )

    local status, described = run("inspect", "set")
    assert.are.equal(0, status)
    assert.matches(
      "samples: +3\nshards: +3\n.*classes: +2: cat, dog\ncolumn: +image, png\n",
      described
    )

    command.output_of({ "truncate", "-s", "-1", folder.path .. "/set/shard.00001.mds" })
    assert.are.equal(1, (run("inspect", "set")))
    assert.matches(
      "samples: +3\n.*verified: +the index alone",
      (select(2, run("inspect", "--quick", "set")))
    )
  end)

  suite.it_with_images("writes images with their masks", function()
    for _, name in ipairs({ "a", "b" }) do
      write_picture("images/" .. name .. ".png", 3, 4)
      write_picture("masks/" .. name .. "_m.png", 1, 4)
    end
    local set = convert("set", "pairs", "images", "masks", "--mask-suffix", "_m")
    check_same(
      data.ImagePairs(folder.path .. "/images", folder.path .. "/masks", { mask_suffix = "_m" }),
      data.Streaming({
        remote = set,
        columns = { input = "image", target = "mask" },
        transform = {},
      })
    )
  end)

  it("writes IDX files, in order or shuffled", function()
    local levels = string.char(table.unpack(sets.range(0, 255)))
    folder:write("images", string.pack(">I4I4I4I4", 0x803, 128, 1, 2) .. levels)
    folder:write("labels", string.pack(">I4I4", 0x801, 128) .. levels:sub(1, 128))
    local shuffled = data.Streaming({
      remote = convert("mixed", "idx", "images", "labels", "--shuffle"),
      columns = { "image", id = "label" },
    })
    for index = 1, 128 do
      local sample = shuffled:get(index)
      assert.are.same({ { { 2 * sample.id, 2 * sample.id + 1 } } }, sample.image:totable())
    end
    local ordered = data.Streaming({
      remote = convert("set", "idx", "images", "labels"),
      columns = { id = "label" },
    })
    assert.are.same(sets.range(0, 127), sets.ids(ordered))
    assert.are.same(sets.range(0, 127), sets.sorted(sets.ids(shuffled)))
    assert.are_not.same(sets.range(0, 127), sets.ids(shuffled))
  end)

  it("writes a table as data.Table encodes it, and another like it", function()
    local train = folder:write("a.csv", "size;colour;sold\n1,5;red;yes\n2,5;blue;no\n4;red;no\n")
    local test = folder:write("b.csv", "size;colour;sold\n3,5;red;yes\n")
    local expected = data.Table(train, { target = "sold" })
    check_same(
      expected,
      data.Streaming({ remote = convert("a", "table", train, "--target", "sold") })
    )
    local like = data.Streaming({ remote = convert("b", "table", test, "--like", "a") })
    check_same(data.Table(test, { like = expected }), like)
    assert.are.same(expected.preprocessing, like.preprocessing)
  end)

  suite.it_with_tokenizers("tokenizes text to the same ids on any number of threads", function()
    local words = {}
    for index = 1, 130000 do
      words[index] = ("w%d%s"):format(index * 7919 % 1009, index % 13 == 0 and ".\n" or " ")
    end
    local long = table.concat(words)
    folder:write("text/a.txt", long)
    folder:write(
      "text/b.jsonl",
      '{"text": "w1 w2"}\n{"text": ""}\n{"text": "' .. ("w3 "):rep(40) .. '"}\n'
    )
    local tokenizer = etude.Tokenizer.train(folder.path .. "/text/a.txt", { vocab_size = 400 })
    tokenizer:save(folder.path .. "/tokenizer")
    local expected = {}
    for _, document in ipairs({ long, "w1 w2", ("w3 "):rep(40) }) do
      local ids = tokenizer:encode(document)
      table.move(ids, 1, #ids, #expected + 1, expected)
      expected[#expected + 1] = tokenizer.eos_id
    end

    for _, threads in ipairs({ "1", "3" }) do
      local set = convert(
        threads,
        "text",
        "text",
        "--tokenizer",
        "tokenizer",
        "--length",
        "50",
        "--threads",
        threads
      )
      local dataset = data.Streaming({ remote = set })
      local found =
        data.Loader(dataset, { batch_size = #dataset }):batches()().tokens:flatten():totable()
      assert.are.equal(#expected // 50 * 50, #found)
      assert.is_true(table.concat(expected, " ", 1, #found) == table.concat(found, " "))
    end
  end)

  it("refuses wrong usage, and a target within its source", function()
    folder:write("photos/cat/1.png", "")
    for text, words in pairs({
      ["write: etude convert pairs IMAGES MASKS -o OUT"] = { "pairs", "photos", "-o", "set" },
      ["--length is not for images"] = { "images", "photos", "-o", "set", "--length", "3" },
      ["text needs --tokenizer and --length"] = { "text", "photos", "-o", "set" },
      ["a table needs --target"] = { "table", "a.csv", "-o", "set" },
      ["is never written to"] = { "images", "photos", "-o", "photos/set" },
    }) do
      local status, _, stderr = run("convert", table.unpack(words))
      assert.are.equal(2, status)
      assert.matches(text, stderr, 1, true)
    end
    assert.are.same({ "photos/cat/1.png" }, sets.files(folder.path))
  end)
end)
