---Converts data sets whose samples are rows of tensors: IDX files and tables.
local data = require("etude.data")
local encoders = require("etude.data.mds.encoders")
local failure = require("etude.cli.failure")
local native = require("etude.native")

local converters = {}

local BATCH_SIZE = 1024

---@class etude.cli.RowColumn
---@field name string
---@field encoding string
---@field cells fun(rows: etude.Tensor): (string|number)[]

---@param rows etude.Tensor
---@param header string What comes before the elements of each.
---@return string[]
local function slice(rows, header)
  local elements, cells = native.log_elements(rows:contiguous()), {}
  local bytes = #elements // #rows
  for row = 1, #rows do
    cells[row] = header .. elements:sub((row - 1) * bytes + 1, row * bytes)
  end
  return cells
end

---@param name string
---@param example etude.Tensor|number
---@return etude.cli.RowColumn
local function column_like(name, example)
  if type(example) == "number" then
    local encoding = math.type(example) == "integer" and "int" or "float32"
    return {
      name = name,
      encoding = encoding,
      cells = function(rows)
        return rows:totable()
      end,
    }
  end
  local encoding = ("ndarray:%s:%s"):format(example:dtype(), table.concat(example:shape(), ","))
  return {
    name = name,
    encoding = encoding,
    cells = function(rows)
      return slice(rows, "")
    end,
  }
end

---@param rows etude.Tensor As data.idx scales them, which loses nothing.
---@return string[]
local function grey_cells(rows)
  local header = encoders.pixels_header(rows:size(4), rows:size(3), "L")
  return slice((rows * 255):round():to("uint8"), header)
end

---@param dataset etude.Dataset
---@param shuffle? boolean
---@param input etude.cli.RowColumn
---@param target etude.cli.RowColumn
---@return etude.cli.Conversion
local function conversion_of(dataset, shuffle, input, target)
  local function run(write)
    for batch in data.Loader(dataset, { batch_size = BATCH_SIZE, shuffle = shuffle }):batches() do
      local targets = target.cells(batch.target)
      for row, cell in ipairs(input.cells(batch.input)) do
        write({ [input.name] = cell, [target.name] = targets[row] })
      end
    end
  end
  local columns = { [input.name] = input.encoding, [target.name] = target.encoding }
  return { columns = columns, total = #dataset, run = run }
end

---@param options table
---@return etude.cli.Conversion
function converters.idx(options)
  local images, labels = table.unpack(options.sources)
  local dataset = data.idx(images, labels)
  local first = dataset:get(1)
  local are_pixels = pcall(data.idx, images, labels, { transform = {} })
  local image = are_pixels and { name = "image", encoding = "pil", cells = grey_cells }
    or column_like("image", first.input)
  return conversion_of(dataset, options.shuffle, image, column_like("label", first.target))
end

---@param options table
---@param like? table
---@return etude.cli.Conversion
function converters.table(options, like)
  if like and not like.preprocessing then
    failure.fail("the data set after --like was not made from a table")
  elseif not (like or options.target) then
    failure.usage("a table needs --target, the column to predict, or --like")
  end
  local dataset = data.Table(options.sources[1], {
    target = options.target,
    ignore = options.ignore,
    task = options.task,
    categorical = options.categorical,
    missing = options.missing,
    delimiter = options.delimiter,
    decimal = options.decimal,
    encoding = options.encoding,
    like = like and like.preprocessing,
  })
  local first = dataset:get(1)
  local input, target = column_like("input", first.input), column_like("target", first.target)
  local conversion = conversion_of(dataset, options.shuffle, input, target)
  conversion.metadata = { classes = dataset.classes, preprocessing = dataset.preprocessing }
  return conversion
end

return converters
