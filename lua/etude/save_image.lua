---Writes images to one PNG file, as a grid.
local errors = require("etude.errors")
local etude = require("etude")
local images = require("etude.logging.images")
local native = require("etude.native")
local option = etude.option

local PATH = option.string({ required = true })
local OPTIONS = {
  columns = option.integer({ default = 8, min = 1, doc = "Images in a row." }),
  padding = option.integer({ default = 2, min = 0, max = 1024, doc = "Black pixels around each." }),
}

---@param batch etude.Tensor Shape (count, channels, height, width).
---@param options { columns: integer, padding: integer }
---@return etude.Tensor Shape (channels, height, width).
local function grid_of(batch, options)
  local count, channels, height, width = table.unpack(batch:shape())
  local columns, padding = math.min(options.columns, count), options.padding
  local down, across = height + padding, width + padding
  local rows = -(-count // columns)
  local shape = { channels, rows * down + padding, columns * across + padding }
  local grid = etude.zeros(shape, batch:dtype())
  for index = 0, count - 1 do
    local top, left = index // columns * down + padding, index % columns * across + padding
    grid:narrow(2, top + 1, height):narrow(3, left + 1, width):copy_(batch[index + 1])
  end
  return grid
end

---Writes a batch as a grid in a PNG file, or one image as it is.
---@param given etude.Tensor [N, C, H, W] or [C, H, W]: floats from 0 to 1, or integers to 255.
---@param path string
---@param options? { columns?: integer, padding?: integer }
local function save_image(given, path, options)
  local rank = etude.is_tensor(given) and given:dim()
  if (rank ~= 3 and rank ~= 4) or given:size(-3) > 4 or given:numel() == 0 then
    local message = "save_image needs [N, C, H, W] or [C, H, W] with 1 to 4 channels, but got %s"
    errors.fail(message, errors.describe(given))
  end
  path = option.check("save_image", "the path", PATH, path)
  options = option.resolve("save_image", OPTIONS, options)

  local _ <close> = etude.scope()
  local grid = rank == 4 and grid_of(given:detach(), options) or given
  native.write_whole_file(path, images.galleries(grid, {})[1].pictures[1].png)
end

return native.keeping_caller(save_image)
