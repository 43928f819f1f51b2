local command = require("support.command")
local etude = require("etude")
local file = require("etude.checkpoints.file")
local native = require("etude.native")
local small_run = require("support.small_run")

local SUMMARY = { run_name = "r", epoch = 0, batch = 3, sequence = 1, weights_only = false }

describe("a checkpoint file", function()
  local folder = command.folder_for_each_test()
  local path
  before_each(function()
    path = folder.path .. "/c"
  end)

  local function write(root, buffers)
    assert.is_nil(file.snapshot(path, root, SUMMARY, buffers or {}):write(path, 60):finish())
  end

  local function read()
    return file.read(path, function()
      return true
    end)
  end

  local function round_trip(root)
    write(root)
    return assert(read()).root
  end

  local function check_numbers()
    local numbers = { 0, 0.0, -0.0, 1.0, 0.1, 1e300, 5e-324, 2.0 ^ 63, math.huge, -math.huge }
    table.move({ math.maxinteger, math.mininteger, 0 / 0, -(0 / 0) }, 1, 4, #numbers + 1, numbers)
    math.randomseed(1)
    for _ = 1, 2000 do
      numbers[#numbers + 1] = ("d"):unpack(("j"):pack(math.random(0)))
    end
    local loaded = round_trip({ numbers = numbers }).numbers
    for index, number in ipairs(numbers) do
      local format = math.type(number) == "integer" and "j" or "d"
      assert.are.equal(math.type(number), math.type(loaded[index]))
      assert.are.equal(format:pack(number), format:pack(loaded[index]))
    end
  end

  it("gives numbers back to the bit, and with their type", check_numbers)

  it("is the same under a decimal comma", function()
    local status =
      command.execute({ "localedef", "-i", "de_DE", "-f", "UTF-8", folder.path .. "/de" })
    if status ~= 0 then
      return pending("needs the package locales")
    end
    local source = [[
      assert(os.setlocale("de") and tostring(0.5) == "0,5")
      local tree = require("etude.checkpoints.tree")
      local json = tree.encode({ 0.5 })
      assert(json == "[0.5]" and tree.decode(json)[1] == 0.5)
    ]]
    local ran, _, stderr = command.run_source(source, { env = { LOCPATH = folder.path } })
    assert.are.equal(0, ran, stderr)
  end)

  it("keeps any bytes, and keys of both kinds", function()
    local root = {
      texts = { "", "a\0b", "\xff\xfe", '"\\\n\u{1F600}', "\xed\xa0\x80" },
      keys = { [1] = "a", ["1"] = "b", [-5] = false, [math.maxinteger] = {}, ["\xff\0"] = true },
      sparse = { [2] = 1 },
      lookalike = { ["$tensor"] = "x" },
    }
    assert.are.same(root, round_trip(root))
  end)

  it("keeps apart tensors whose paths are spelt alike", function()
    local one, two, three = etude.tensor(1), etude.tensor(2), etude.tensor(3)
    local root = round_trip({ a = { one, ["1"] = two }, ["a/1"] = three })
    assert.are.same({ 1, 2, 3 }, { root.a[1]:item(), root.a["1"]:item(), root["a/1"]:item() })
  end)

  it("holds the values of the moment at which it was taken", function()
    local x = etude.ones({ 2 })
    local snapshot = file.snapshot(path, { x = x }, SUMMARY, {})
    x:copy_(etude.zeros({ 2 }))
    snapshot:write(path, 60):finish()
    assert.are.same({ 1, 1 }, read().root.x:totable())
  end)

  it("refuses what is not data, by its path", function()
    local loop = {}
    loop.again = loop
    for message, root in pairs({
      ["a/f is a function"] = { a = { f = print } },
      ["a has a key that is neither"] = { a = { [0.5] = 1 } },
      ["contains itself"] = { a = loop },
    }) do
      assert.error_matches(function()
        write(root)
      end, message)
    end
  end)

  it("refuses weights that are not finite, but for the minus infinity of a mask", function()
    for _, dtype in ipairs({ "float16", "bfloat16", "float32", "float64" }) do
      for _, value in ipairs({ 0 / 0, math.huge, -math.huge }) do
        local root = { model = { w = etude.tensor({ 1.0, value }, dtype) } }
        assert.error_matches(function()
          write(root)
        end, "model/w holds NaN or an infinity")
        assert.are.equal(value == -math.huge, (pcall(write, root, { w = true })))
      end
    end
  end)

  it("is refused by name when cut anywhere, or changed in any byte", function()
    write({ model = { w = etude.tensor({ 1.0, 2.0 }) }, timestamp = { batch = 3 } })
    local whole = folder:read("c")
    for at = 1, #whole do
      local changed = whole:sub(1, at - 1) .. string.char(whole:byte(at) ~ 1 << at % 8)
      for _, contents in ipairs({ whole:sub(1, at - 1), changed .. whole:sub(at + 1) }) do
        folder:write("c", contents)
        local found, damage = read()
        assert.is_nil(found)
        assert.are.equal(path .. ": ", damage:sub(1, #path + 2))
      end
    end
  end)

  local function forge(version, state)
    local summary = require("etude.checkpoints.tree").encode(SUMMARY)
    local metadata = { "etude.version", version, "etude.summary", summary, "etude.state", state }
    local tensors = { { name = "w", tensor = etude.tensor(1) } }
    native.snapshot_tensors(path, tensors, metadata):write(path, 60):finish()
  end

  it("is refused if it contradicts itself, although its checksum is right", function()
    for message, state in pairs({
      ["has no place for the tensor 'w'"] = "{}",
      ["a tensor that is missing"] = '[{"$tensor":"v"}]',
      ["names one twice"] = '[{"$tensor":"w"},{"$tensor":"w"}]',
      ["contradicts its summary"] = '{"w":{"$tensor":"w"},"timestamp":{"batch":4}}',
      ["malformed number"] = '[{"$float":"00"}]',
      ["malformed key"] = '{"$pairs":[true,1]}',
      ["nested more than 2048 deep"] = ("["):rep(100000),
    }) do
      forge("1", state)
      assert.matches(message, select(2, read()), 1, true)
    end
  end)

  it("is refused if a newer Etude wrote it", function()
    forge("3", "?")
    assert.error_matches(read, "/c: the checkpoint has format 3, and this Etude reads up to 2")
  end)

  describe("under etude inspect", function()
    it("is described and verified", function()
      small_run.fit(folder.path)
      local status, stdout = command.run({ "inspect", folder.path .. "/latest" })
      assert.are.equal(0, status)
      assert.matches("kind: +checkpoint, format 1\nrun: +small\ntime: +epoch 2, batch 8\n", stdout)
      assert.matches("model/module%.0%.weight +float32%[16, 6%]\n", stdout)

      folder:write("c", folder:read("latest"):sub(1, -2) .. "\x55")
      local refused, _, stderr = command.run({ "inspect", path })
      assert.are.equal(1, refused)
      assert.matches("/c: the file is damaged: it does not match its checksum", stderr)
    end)

    it("may be any safetensors file, whose text stays text", function()
      local header = '{"__metadata__":{"note":"\\u001b[2J"},'
        .. '"q":{"dtype":"I8","shape":[2,3],"data_offsets":[0,6]}}'
      folder:write("c", ("<s8"):pack(header) .. "123456")
      local status, stdout = command.run({ "inspect", path })
      assert.are.equal(0, status)
      assert.matches("metadata note: +%?%[2J\n.*1, with 6 elements.*\n  q  I8%[2, 3%]\n", stdout)
    end)
  end)
end)
