local command = require("support.command")
local etude = require("etude")
local made = require("lua.images.made")
local suite = require("support.suite")

local data, transforms = etude.data, etude.data.transforms
local it = suite.it_with_images

-- How a camera stores { { 10, 20, 30 }, { 40, 50, 60 } } under each EXIF orientation.
local STORED = {
  { { 10, 20, 30 }, { 40, 50, 60 } },
  { { 30, 20, 10 }, { 60, 50, 40 } },
  { { 60, 50, 40 }, { 30, 20, 10 } },
  { { 40, 50, 60 }, { 10, 20, 30 } },
  { { 10, 40 }, { 20, 50 }, { 30, 60 } },
  { { 30, 60 }, { 20, 50 }, { 10, 40 } },
  { { 60, 30 }, { 50, 20 }, { 40, 10 } },
  { { 40, 10 }, { 50, 20 }, { 60, 30 } },
}

describe("Reading an image", function()
  local folder = command.folder_for_each_test()

  local function read(bytes, options)
    return made.levels(data.read_image(folder:write("photo.jpg", bytes), options))
  end

  local function refuses(bytes, message)
    assert.error_matches(function()
      read(bytes)
    end, "photo%.jpg: .*" .. message)
  end

  it("row 27: turns all 8 EXIF orientations upright, in JPEG, PNG and masks", function()
    local blocks = { channels = 1, transform = transforms.Resize(2, { interpolation = "nearest" }) }
    local corner = {
      channels = 1,
      transform = { transforms.Pad({ 8, 8, 0, 0 }), transforms.CenterCrop(2) },
    }
    for orientation, stored in ipairs(STORED) do
      local png = made.png(stored, { orientation = orientation })
      assert.are.same({ STORED[1] }, read(made.jpeg(stored, orientation), blocks))
      assert.are.same({ { { 10, 20 }, { 10, 20 } } }, read(made.jpeg(stored, orientation), corner))
      assert.are.same({ STORED[1] }, read(png, { channels = 1 }))
      assert.are.same(STORED[1], data.read_mask(folder:write("mask.png", png)):totable())
    end
  end)

  it("drafts a JPEG at an eighth, where each pixel is the mean of its block", function()
    for orientation, stored in ipairs(STORED) do
      local jpeg = made.jpeg(stored, orientation)
      local function shrunk(draft)
        return read(jpeg, { channels = 1, transform = transforms.Resize(2, { draft = draft }) })
      end
      assert.are.same({ STORED[1] }, shrunk(true))
      assert.are_not.same({ STORED[1] }, shrunk(false))
    end
  end)

  it("gives grey, palettes and 16 bits as RGB, whatever the file is called", function()
    assert.are.same({ { { 7 } }, { { 7 } }, { { 7 } } }, read(made.png({ { 7 } })))
    local palette = made.png({ { 1 } }, { palette = { 0, 0, 0, 4, 5, 6 } })
    assert.are.same({ { { 4 } }, { { 5 } }, { { 6 } } }, read(palette))
    local deep = made.png({ { 0x1234, 0xFFFF } }, { bits = 16 })
    assert.are.same({ { { 0x12, 0xFF } } }, read(deep, { channels = 1 }))
  end)

  it("weighs colours into one channel as 0.299, 0.587 and 0.114", function()
    local primaries = made.png({ { { 200, 0, 0 }, { 0, 200, 0 }, { 0, 0, 200 } } })
    assert.are.same({ { { 60, 117, 23 } } }, read(primaries, { channels = 1 }))
  end)

  it("keeps the integers of a mask, and refuses one that has none", function()
    local function mask(bytes)
      return data.read_mask(folder:write("mask.png", bytes)):totable()
    end
    assert.are.same({ { 1, 0 } }, mask(made.png({ { 1, 0 } }, { palette = { 9, 9, 9, 4, 5, 6 } })))
    assert.are.same({ { 3, 40000 } }, mask(made.png({ { 3, 40000 } }, { bits = 16 })))
    assert.are.same({ { 5 } }, mask(made.png({ { { 5, 5, 5 } } })))
    assert.error_matches(function()
      mask(made.png({ { { 128, 0, 0 } } }))
    end, "mask.png: the mask is in colour")
    assert.error_matches(function()
      mask(made.jpeg({ { 1 } }))
    end, "a mask must be a PNG")
  end)

  it("refuses an image past the pixel limit from its header alone", function()
    refuses(made.png({ { 1 } }, { width = 20000, height = 20000 }), "limit of 268435456 pixels")
    local jpeg = made.jpeg({ { 1 } }):gsub("\8\0\8\0\8\1", "\8\255\0\255\0\1")
    refuses(jpeg, "65280 wide and 65280 high is past the limit")
  end)

  it("names a foreign format", function()
    refuses("\0\0\0\24ftypheic\0\0\0\0", "HEIC format")
    refuses("RIFF\0\0\0\0WEBPVP8 ", "WebP format")
    refuses("GIF89a\1\0\1\0", "GIF format")
    refuses("<html>Not found</html>", "no JPEG or PNG image")
    refuses("", "is empty")
  end)

  it("refuses a file that is cut short anywhere in its image", function()
    local jpeg, png = made.jpeg(made.ramp(2, 3)), made.png(made.ramp(2, 3))
    for length = 3, #jpeg - 3 do
      refuses(jpeg:sub(1, length), "truncated")
    end
    for length = 8, #png - 13 do
      refuses(png:sub(1, length), "truncated")
    end
  end)

  it("gives an image or an error that names the file, whichever byte is damaged", function()
    local options = { transform = transforms.CenterCrop(2) }
    for _, bytes in ipairs({ made.jpeg(STORED[6], 6), made.png(STORED[6], { orientation = 6 }) }) do
      for at = 1, #bytes do
        local damaged = bytes:sub(1, at - 1)
          .. string.char(bytes:byte(at) ~ 0x81)
          .. bytes:sub(at + 1)
        local succeeded, result = pcall(read, damaged, options)
        assert.is_truthy(succeeded and #result == 3 or result:find("photo.jpg: ", 1, true))
      end
    end
  end)

  it("lets no library print", function()
    local path = folder:write("stray.jpg", (made.jpeg({ { 9 } }):gsub("\255\218", "stray%0")))
    local status, output, complaint = command.run_source(
      "print(require('etude').data.read_image(arg[1]):size(2))",
      { arguments = { path } }
    )
    assert.are.same({ 0, "8\n", "" }, { status, output, complaint })
  end)
end)
