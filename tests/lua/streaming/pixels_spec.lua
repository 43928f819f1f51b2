local command = require("support.command")
local etude = require("etude")
local sets = require("lua.streaming.support.sets")
local it = require("support.suite").it_with_images

describe("an image in a shard", function()
  local scratch = command.folder_for_each_test()

  local function read_back(name, encoding, image, options)
    options.remote = sets.write(
      scratch.path .. "/" .. name,
      { input = encoding },
      { { input = image } }
    )
    return etude.data.Streaming(options):get(1).input
  end

  local function ramp(channels)
    return etude.arange(channels * 15):reshape(channels, 3, 5):to("uint8")
  end

  it("loses its alpha to a transform, and keeps its colours", function()
    for channels, colours in pairs({ [2] = 1, [4] = 3 }) do
      local read =
        read_back(channels, "pil", ramp(channels), { transform = {}, channels = colours })
      assert.near(0, (read * 255 - ramp(colours):float()):abs():max():item(), 1e-4)
    end
  end)

  it("comes back whole from a PNG of an odd width", function()
    for channels = 1, 4 do
      assert.are.same(
        ramp(channels):totable(),
        read_back(channels, "png", ramp(channels), {}):totable()
      )
    end
  end)

  -- With no coefficients each ink is 128, which leaves 127 * 127 / 255 of each colour.
  it("has no bytes of the fourth ink between its rows, if it is a JPEG in CMYK", function()
    local function segment(marker, contents)
      return string.pack(">BBI2", 0xFF, marker, #contents + 2) .. contents
    end
    local one_code = "\1" .. ("\0"):rep(16)
    local jpeg = table.concat({
      "\xFF\xD8",
      segment(0xDB, "\0" .. ("\1"):rep(64)),
      segment(0xC0, "\8\0\2\0\3\4" .. "\1\x11\0\2\x11\0\3\x11\0\4\x11\0"), -- 2 rows of 3
      segment(0xC4, "\0" .. one_code .. "\x10" .. one_code),
      segment(0xDA, "\4\1\0\2\0\3\0\4\0\0\63\0"),
      "\0\xFF\xD9",
    })
    local plane = { { 63, 63, 63 }, { 63, 63, 63 } }
    assert.are.same({ plane, plane, plane }, read_back("inks", "jpeg", jpeg, {}):totable())
  end)

  it("is refused by a transform if its mode has no colours", function()
    sets.refuses(function()
      read_back("cmyk", "pil", string.pack("<I4I4s4", 1, 1, "CMYK") .. "abcd", { transform = {} })
    end, "a transform needs grey or RGB pixels, but their mode is CMYK")
  end)
end)
