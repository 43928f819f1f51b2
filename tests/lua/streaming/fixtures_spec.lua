-- The data sets that the real writers made, against what the real readers returned.
local command = require("support.command")
local etude = require("etude")
local json = require("etude.data.mds.json")
local native = require("etude.native")
local suite = require("support.suite")
local utils = require("pl.utils")

local NAMES = "codecs-merged fashion-mnist-zstd image-lists-gz images ndarray-zstd old-gz "
  .. "old-plain scalars text-gz tokens-merged"
local CHANNELS = { L = 1, P = 1, LA = 2, RGB = 3, RGBA = 4 }
local SPECIAL = { inf = math.huge, ["-inf"] = -math.huge }

local function unsigned(value)
  return value >= 0 and tostring(value)
    or ("%d%d"):format((value >> 1) // 5, value - (value >> 1) // 5 * 10)
end

local function check_bytes(expected, bytes)
  assert.are.same(
    { expected.length, expected.sha256 },
    { #bytes, native.checksum(bytes, "sha256") }
  )
end

local function check_image(expected, image)
  assert.are.equal(
    ("uint8[%d, %d, %d]"):format(CHANNELS[expected.mode], expected.height, expected.width),
    image:describe()
  )
  for channel, mean in ipairs(expected.mean or {}) do
    assert.is_near(mean, image:select(1, channel):float():mean():item(), 0.5)
  end
  if not expected.mean then
    check_bytes(expected, native.log_elements(image:permute({ 2, 3, 1 }):contiguous()))
  end
end

local function check_array(expected, array)
  assert.are.same(expected.shape, array:shape())
  local bytes = native.log_elements(array)
  if array:dtype() == "int64" then
    local width, narrow = tonumber(expected.dtype:match("%d+")) // 8, {}
    for index, value in ipairs(array:flatten():totable()) do
      narrow[index] = string.pack((expected.dtype:find("^u") and "<I" or "<i") .. width, value)
    end
    bytes = table.concat(narrow)
  else
    assert.are.equal(expected.dtype, array:dtype())
  end
  check_bytes(expected, bytes)
end

local function check_cell(encoding, expected, value)
  if encoding:find("^list") or encoding:find("^jpeg_?array") then
    assert.are.equal(#expected, #value)
    for index, image in ipairs(value) do
      check_image(expected[index], image)
    end
  elseif encoding == "pil" or encoding == "png" or encoding == "jpeg" then
    check_image(expected, value)
  elseif encoding:find("^ndarray") then
    check_array(expected, value)
  elseif encoding:find("float") then
    local wanted = SPECIAL[expected.value] or expected.value
    assert.is_true(
      wanted == "nan" and value ~= value or wanted == value and 1 / wanted == 1 / value
    )
  elseif encoding == "uint64" or encoding == "str_int" then
    assert.are.equal(expected, encoding == "uint64" and unsigned(value) or tostring(value))
  elseif encoding ~= "json" and type(expected) == "table" then
    check_bytes(expected, value)
  else
    assert.are.same(expected, value)
  end
end

-- Read as bytes, a cell is the file that was stored.
local function check_jpeg_files(remote, expected, scratch)
  local index =
    utils.readfile(remote .. "/index.json"):gsub('("column_encodings": %[)"jpeg"', '%1"bytes"')
  assert(os.execute(("cp %s/*.mds %s"):format(command.quote(remote), command.quote(scratch.path))))
  scratch:write("index.json", index)
  local dataset = etude.data.Streaming({ remote = scratch.path })
  for number, sample in ipairs(expected.samples) do
    check_bytes(
      { length = sample.jpeg.file_length, sha256 = sample.jpeg.file_sha256 },
      dataset:get(number).jpeg
    )
  end
end

describe("the shared data set", function()
  for name in NAMES:gmatch("%S+") do
    suite.it_with_peers(name .. " gives its expected.json, by get and by a loader", function()
      local scratch <close> = command.temporary_folder()
      local remote = suite.data .. "/mds/" .. name
      local expected = json.decode(assert(utils.readfile(remote .. "/expected.json")))
      local dataset, checked = etude.data.Streaming({ remote = remote, cache = scratch.path }), 0
      local function check(sample)
        checked = checked + 1
        local wanted = expected.samples[(checked - 1) % #dataset + 1]
        for _, column in ipairs(expected.columns) do
          check_cell(column.encoding, wanted[column.name], sample[column.name])
        end
        return { done = true }
      end
      for batch in etude.data.Loader(dataset:map(check), { batch_size = 7 }):batches() do
        assert.is_true(batch.done:all():item())
      end
      for index = 1, #dataset do
        check(dataset:get(index))
      end
      assert.are.equal(2 * expected.num_samples, checked)
      assert.are.equal(0, (command.run({ "inspect", remote })))
      if name == "images" then
        check_jpeg_files(remote, expected, scratch)
      end
    end)
  end
end)
