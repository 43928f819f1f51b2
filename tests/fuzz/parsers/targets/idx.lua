-- Parts: the images, and the labels.
local data = require("etude").data
local files = require("fuzz.parsers.files")
local native = require("etude.native")

local target = {}

function target.seeds()
  local images = string.pack(">I2BBI4I4I4", 0, 0x08, 3, 2, 2, 2) .. "abcdefgh"
  local labels = string.pack(">I2BBI4BB", 0, 0x08, 1, 2, 0, 1)
  return {
    { images, labels },
    { native.compress(images, "gz"), native.compress(labels, "gz") },
    {
      string.pack(">I2BBI4I4i2i2", 0, 0x0B, 2, 1, 2, -1, 300),
      string.pack(">I2BBI4d", 0, 0x0E, 1, 1, 0.5),
    },
  }
end

function target.read(images, labels)
  files.write("images", images)
  files.write("labels", labels)
  files.read_samples(data.idx("images", "labels"))
  if images:sub(3, 4) == "\8\3" then
    files.read_samples(data.idx("images", "labels", { transform = {} }))
  end
end

return target
