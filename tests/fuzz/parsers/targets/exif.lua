-- The one part is a JPEG or PNG file. Its markers, chunks and EXIF data are read by our own code.
local data = require("etude").data
local files = require("fuzz.parsers.files")
local made = require("lua.images.made")
local native = require("etude.native")

local target = {}

function target.seeds()
  return {
    { made.jpeg({ { 10, 200 } }, 6) },
    { made.png(made.ramp(2, 3), { orientation = 7 }) },
    { made.png({ { 0, 1 } }, { palette = { 0, 0, 0, 9, 9, 9 }, orientation = 2 }) },
    { made.png({ { { 1, 2, 3 } } }, { bits = 16 }) },
  }
end

local function with_checksums(png)
  local chunks, at = { png:sub(1, 8) }, 9
  while at + 11 <= #png and at + 11 + string.unpack(">I4", png, at) <= #png do
    local last = at + 7 + string.unpack(">I4", png, at)
    local checksum = native.log_crc32(png:sub(at + 4, last))
    chunks[#chunks + 1] = png:sub(at, last) .. string.pack(">I4", checksum)
    at = last + 5
  end
  return table.concat(chunks) .. png:sub(at)
end

function target.read(contents)
  local is_png = contents:find("^\137PNG")
  local path = files.write("image", is_png and with_checksums(contents) or contents)
  native.image_file_fault(path, false)
  if is_png then
    pcall(data.read_mask, path)
  end
  data.read_image(path):sum():item()
end

return target
