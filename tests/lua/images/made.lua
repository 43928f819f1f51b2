-- Makes tiny image files from lists of rows.
local native = require("etude.native")

local made = {}

local function exif(orientation, order)
  local layout = order == "II" and "<" or ">"
  return order
    .. string.pack(layout .. "I2I4I2I2I2I4I2I2I4", 42, 8, 1, 0x112, 3, 1, orientation, 0, 0)
end

local function chunk(kind, bytes)
  return string.pack(">I4", #bytes)
    .. kind
    .. bytes
    .. string.pack(">I4", native.log_crc32(kind .. bytes))
end

-- A pixel is a number or { red, green, blue }. Options: bits, palette, orientation, and a width and
-- a height to claim.
function made.png(rows, options)
  options = options or {}
  local bits, lines = options.bits or 8, {}
  for _, row in ipairs(rows) do
    table.insert(lines, "\0")
    for _, pixel in ipairs(row) do
      for _, value in ipairs(type(pixel) == "table" and pixel or { pixel }) do
        table.insert(lines, string.pack(">I" .. bits // 8, value))
      end
    end
  end
  local colour_type = options.palette and 3 or type(rows[1][1]) == "table" and 2 or 0
  local width, height = options.width or #rows[1], options.height or #rows
  return table.concat({
    "\137PNG\r\n\26\n",
    chunk("IHDR", string.pack(">I4I4BBBBB", width, height, bits, colour_type, 0, 0, 0)),
    options.palette and chunk("PLTE", string.char(table.unpack(options.palette))) or "",
    chunk("IDAT", native.log_deflate(table.concat(lines))),
    options.orientation and chunk("eXIf", exif(options.orientation, "II")) or "",
    chunk("IEND", ""),
  })
end

local function segment(marker, bytes)
  return string.pack(">BBI2", 0xFF, marker, #bytes + 2) .. bytes
end

local function binary(value, digits)
  return digits == 0 and "" or binary(value >> 1, digits - 1) .. (value & 1)
end

-- A grey JPEG in which each level fills a block of 8 x 8 pixels, which JPEG keeps exactly.
function made.jpeg(rows, orientation)
  local codes, previous = {}, 128
  for _, row in ipairs(rows) do
    for _, level in ipairs(row) do
      local step, digits = level - previous, 0
      while math.abs(step) >> digits > 0 do
        digits = digits + 1
      end
      table.insert(codes, binary(digits, 4) .. binary(step < 0 and step - 1 or step, digits) .. "0")
      previous = level
    end
  end
  local bits = table.concat(codes)
  local scan = (bits .. ("1"):rep(-#bits % 8)):gsub("........", function(byte)
    return byte == "11111111" and "\255\0" or string.char(tonumber(byte, 2))
  end)
  return table.concat({
    "\255\216",
    orientation and segment(0xE1, "Exif\0\0" .. exif(orientation, "MM")) or "",
    segment(0xDB, "\0" .. ("\8"):rep(64)),
    segment(0xC0, string.pack(">BI2I2BBBB", 8, 8 * #rows, 8 * #rows[1], 1, 1, 0x11, 0)),
    segment(0xC4, "\0\0\0\0\9" .. ("\0"):rep(12) .. "\0\1\2\3\4\5\6\7\8"),
    segment(0xC4, "\16\1" .. ("\0"):rep(15) .. "\0"),
    segment(0xDA, "\1\1\0\0\63\0"),
    scan,
    "\255\217",
  })
end

-- Each pixel is `first` plus its number in reading order, from 0.
function made.ramp(height, width, first)
  local rows = {}
  for y = 1, height do
    rows[y] = {}
    for x = 1, width do
      rows[y][x] = ((first or 0) + (y - 1) * width + x - 1) % 256
    end
  end
  return rows
end

-- An image from 0 to 1 as nested lists of levels.
function made.levels(image)
  return (image * 255 + 0.5):to("int64"):totable()
end

return made
