---Tensors as PNG files.
local errors = require("etude.errors")
local etude = require("etude")
local native = require("etude.native")
local text = require("etude.logging.text")

local images = {}

local COLOUR_TYPES = { 0, 4, 2, 6 } -- by the count of channels: grey, grey and alpha, RGB, RGBA

---@class etude.ImageOptions
---@field name? string
---@field step? integer
---@field channels_last? boolean
---@field masks? table<string, etude.Tensor> Class numbers, as [N, H, W] or [H, W].

---@class etude.Picture
---@field png string
---@field width integer
---@field height integer
---@field channels integer

---@param kind string
---@param data string
---@return string
local function chunk(kind, data)
  return string.pack(">I4", #data)
    .. kind
    .. data
    .. string.pack(">I4", native.log_crc32(kind .. data))
end

---@param pixels etude.Tensor uint8, as [N, H, W, C].
---@return etude.Picture[]
function images.encode(pixels)
  local count, height, width, channels = table.unpack(pixels:shape())
  local elements, row_bytes = native.log_elements(pixels:contiguous()), width * channels
  local header =
    chunk("IHDR", string.pack(">I4I4BBBBB", width, height, 8, COLOUR_TYPES[channels], 0, 0, 0))
  local pictures = {}
  for index = 1, count do
    local rows = {}
    for row = 1, height do
      local last = ((index - 1) * height + row) * row_bytes
      rows[row] = "\0" .. elements:sub(last - row_bytes + 1, last)
    end
    local png = "\137PNG\r\n\26\n"
      .. header
      .. chunk("IDAT", native.log_deflate(table.concat(rows)))
      .. chunk("IEND", "")
    pictures[index] = { png = png, width = width, height = height, channels = channels }
  end
  return pictures
end

---@param given etude.Tensor
---@param channels_last? boolean
---@return etude.Tensor
local function to_pixels(given, channels_last)
  local expected = "[N, C, H, W] or [C, H, W] with 1 to 4 channels, which channels_last puts last"
  local rank = etude.is_tensor(given) and given:dim()
  local fits = (rank == 3 or rank == 4) and COLOUR_TYPES[given:size(channels_last and -1 or -3)]
  if not fits or given:numel() == 0 then
    errors.fail("log_images needs %s, but got %s", expected, errors.describe(given))
  end

  local batch = given:detach()
  batch = rank == 3 and batch:unsqueeze(1) or batch
  batch = channels_last and batch or batch:permute(1, 3, 4, 2)
  if batch:is_floating_point() then
    batch = etude.where(batch:gt(0), batch:float() * 255 + 0.5, 0) -- so NaN is black
  end
  return batch:dtype() == "uint8" and batch or batch:float():clamp(0, 255):byte()
end

---Class 0 is black, and neighbouring classes are far apart.
---@param mask etude.Tensor
---@return etude.Tensor
local function colour(mask)
  if not etude.is_tensor(mask) or mask:dim() < 2 or mask:dim() > 4 or mask:numel() == 0 then
    errors.fail(
      "log_images needs masks of class numbers as [N, H, W], but got %s",
      errors.describe(mask)
    )
  end
  local classes = mask:detach():float():reshape(-1, mask:size(-2), mask:size(-1), 1)
  local turns = classes * etude.tensor({ 0.8192, 0.6710, 0.5497 })
  return ((turns - turns:floor()) * 255):byte()
end

---The images under their name, and then each mask in colour under NAME/MASK.
---@param given etude.Tensor
---@param options etude.ImageOptions
---@return { name: string, pictures: etude.Picture[] }[]
function images.galleries(given, options)
  local name = text.of(options.name or "Images")
  local galleries =
    { { name = name, pictures = images.encode(to_pixels(given, options.channels_last)) } }
  local mask_names, masks = text.names(options.masks or {})
  for index, mask_name in ipairs(mask_names) do
    galleries[index + 1] = {
      name = name .. "/" .. text.valid(mask_name),
      pictures = images.encode(colour(masks[mask_name])),
    }
  end
  return galleries
end

return images
