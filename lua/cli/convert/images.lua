---Converts folders of images. Each file is stored as it is, so nothing is lost or encoded again.
local data = require("etude.data")
local failure = require("etude.cli.failure")
local native = require("etude.native")

local converters = {}

---@param path string
---@return string
local function contents_of(path)
  local file <close>, problem = io.open(path, "rb")
  local contents = file and file:read("a")
  if not contents then
    failure.fail(problem or path .. ": it cannot be read")
  end
  return contents
end

---Readers go by a cell's contents, so jpeg also serves a mixture.
---@param dataset etude.ImageDataset
---@return string
local function encoding_of(dataset)
  for index = 1, #dataset do
    if not dataset:name(index):lower():find("%.png$") then
      return "jpeg"
    end
  end
  return "png"
end

---@param dataset etude.ImageDataset
---@param shuffle? boolean
---@param columns table<string, string> Besides the image.
---@return etude.cli.Conversion
local function conversion_of(dataset, shuffle, columns)
  columns.image = encoding_of(dataset)
  local function run(write)
    local indices =
      native.new_cursor(#dataset, #dataset, shuffle or false, false, 0, 0):next_samples()
    for _, index in ipairs(assert(indices)) do
      local target = dataset:_stored_target(index)
      local mask = type(target) == "string" and contents_of(target)
      write({ image = contents_of(dataset:name(index)), label = target, mask = mask })
    end
  end
  local metadata = { classes = dataset.classes }
  return { columns = columns, metadata = metadata, total = #dataset, run = run }
end

---@param options table
---@param like? table
---@return etude.cli.Conversion
function converters.images(options, like)
  if like and not like.classes then
    failure.fail("the data set after --like has no classes")
  end
  local reading = { skip_bad = options.skip_bad, classes = like and like.classes }
  local dataset = data.ImageFolder(options.sources[1], reading)
  return conversion_of(dataset, options.shuffle, { label = "int" })
end

---@param options table
---@return etude.cli.Conversion
function converters.pairs(options)
  local reading = { skip_bad = options.skip_bad, mask_suffix = options.mask_suffix }
  local dataset = data.ImagePairs(options.sources[1], options.sources[2], reading)
  return conversion_of(dataset, options.shuffle, { mask = "png" })
end

return converters
