local etude = require("etude")
local inputs = require("limits.support.inputs")
local made = require("lua.images.made")

local function read()
  assert(etude.data.read_image("image", { channels = 1 }))
end

local function flip(transform)
  assert(etude.data.transform_image(etude.zeros({ 3, 2, 2 }), transform))
end

local function segment(marker, bytes)
  return string.pack(">BBs2", 0xFF, marker, bytes .. "\0\0"):sub(1, -3)
end

-- A progressive JPEG of one grey block, whose every scan gives its mean again.
local function scanned(scans)
  return table.concat({
    "\255\216",
    segment(0xDB, "\0" .. ("\8"):rep(64)),
    segment(0xC2, string.pack(">BI2I2BBBB", 8, 8, 8, 1, 1, 0x11, 0)),
    segment(0xC4, "\0\1" .. ("\0"):rep(15) .. "\0"),
    (segment(0xDA, "\1\1\0\0\0\0") .. "\127"):rep(scans),
    "\255\217",
  })
end

return {
  heading = "Images",
  {
    what = "Pixels",
    limit = 1 << 28,
    says = "past the limit of 268435456 pixels",
    at_limit = false,
    needs = "images",
    files = function(pixels, folder)
      folder:write(
        "image",
        made.png({ { 0 } }, { width = 1 << 14, height = -(-pixels // (1 << 14)) })
      )
    end,
    try = read,
  },
  {
    what = "Pixels on a side",
    limit = 1000000,
    says = "and of 1000000 on a side",
    long = true,
    needs = "images",
    files = function(width, folder)
      folder:write("image", made.png({ inputs.list(width, 0) }))
    end,
    try = read,
  },
  {
    what = "Image file",
    limit = (2 << 30) - 1,
    says = "past the limit of 2 GiB",
    at_limit = false,
    needs = "images",
    files = function(bytes, folder)
      inputs.sparse(folder, "image", made.png({ { 0 } }), bytes)
    end,
    try = read,
  },
  {
    what = "Scans of a JPEG",
    limit = 500,
    says = "past the limit of 500 scans",
    needs = "images",
    files = function(scans, folder)
      folder:write("image", scanned(scans))
    end,
    try = read,
  },
  {
    what = "Steps of a transform",
    limit = 64,
    says = "past the limit of 64 steps",
    try = function(steps)
      flip(inputs.list(steps, etude.data.transforms.RandomHorizontalFlip()))
    end,
  },
  {
    what = "Depth of lists in a transform",
    limit = 8,
    says = "nested more than 8 deep",
    try = function(depth)
      flip(inputs.nested(depth, etude.data.transforms.RandomHorizontalFlip()))
    end,
  },
  {
    what = "an IDX file cannot claim more than it holds",
    says = "it is too small to hold them",
    files = function(_, folder)
      folder:write("idx", string.pack(">I4I4I4I4", 0x803, 1000000, 1000, 1000))
    end,
    try = function()
      etude.data.idx("idx", "idx")
    end,
  },
}
