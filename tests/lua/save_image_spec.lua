local command = require("support.command")
local etude = require("etude")
local save_image = require("etude").save_image
local suite = require("support.suite")

local READ_WITH_PILLOW =
  "import sys, PIL.Image; i = PIL.Image.open(sys.argv[1]); print(i.mode, *i.size, *i.tobytes())"

describe("save_image", function()
  it("writes a grid with padding around each image, and one image as it is", function()
    local folder <close> = command.temporary_folder()
    local function size_of(images, options)
      save_image(images, folder.path .. "/a.png", options)
      local width, height = string.unpack(">I4I4", folder:read("a.png"), 17)
      return { width, height }
    end
    assert.are.same({ 8 * 7 + 2, 2 * 6 + 2 }, size_of(etude.rand({ 9, 3, 4, 5 })))
    assert.are.same({ 10, 4 }, size_of(etude.rand({ 2, 1, 4, 5 }), { padding = 0 }))
    assert.are.same({ 5, 4 }, size_of(etude.rand({ 1, 4, 5 })))
  end)

  suite.it_with_peers("gives Pillow the pixels, row by row", function()
    local folder <close> = command.temporary_folder()
    local path = folder.path .. "/a.png"
    local pixels = etude.tensor({ 0.2, 1.0, 7.0 }):reshape({ 3, 1, 1, 1 })
    save_image(pixels, path, { columns = 2, padding = 1 })
    local _, stdout = command.execute({ suite.torch_python, "-c", READ_WITH_PILLOW, path })
    assert.are.equal("L 5 5 0 0 0 0 0 0 51 0 255 0 0 0 0 0 0 0 255 0 0 0 0 0 0 0 0\n", stdout)
  end)

  it("names a wrong shape, and a path that cannot be written", function()
    local folder <close> = command.temporary_folder()
    assert.error_matches(function()
      save_image(etude.zeros({ 8, 8, 3 }), folder.path .. "/a.png")
    end, "1 to 4 channels, but got .*8, 8, 3")
    assert.error_matches(function()
      save_image(etude.zeros({ 3, 8, 8 }), folder:write("file", "") .. "/a.png")
    end, "file/a.png")
  end)
end)
