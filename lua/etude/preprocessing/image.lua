---Turns image files into batches, as a model's preprocessing says.
local Chain = require("etude.data.chain")
local Loader = require("etude.data.loader")
local class = require("etude.class")
local errors = require("etude.errors")
local files = require("etude.data.image_files")
local images = require("etude.data.images")
local native = require("etude.native")
local step_options = require("etude.data.steps.options")

local etude = native.functions

local EXAMPLE_SIZE = 224

---@class etude.ImageReader: etude.Object
---@field private _chain etude.Chain
---@field private _size integer|integer[]
---@overload fun(description: table): etude.ImageReader
local Reader = class.new("ImageReader")

---@param description table
function Reader:init(description)
  self._size = Chain.check_description(description).size or EXAMPLE_SIZE
  self._chain = Chain(description)
  if not self._chain:describe() then
    errors.fail("the preprocessing of images may have no random transform, and no function")
  end
end

---@param sources any[]
---@return string[] paths
local function find_images(sources)
  local paths, faults = {}, {}
  for _, source in ipairs(sources) do
    if type(source) ~= "string" then
      errors.fail("this model takes image files and folders, but got %s", errors.describe(source))
    elseif native.folder_identity(source) then
      local known_faults, found = #faults, files.find(source, faults, false)
      if #found == 0 and #faults == known_faults then
        errors.fail("there is no JPEG or PNG image in the folder '%s'", source)
      end
      table.move(found, 1, #found, #paths + 1, paths)
    else
      faults[#faults + 1] = native.image_file_fault(source, false)
      table.insert(paths, source)
    end
  end
  if #faults > 0 then
    errors.fail("%s", files.describe_faults(faults))
  end
  return paths
end

---Without a fixed size, a batch ends where the size changes.
---@param dataset etude.ImageDataset
---@param batch_size integer
---@return fun(): { input: etude.Tensor }?
local function runs_of_one_size(dataset, batch_size)
  ---@type integer, etude.Tensor?
  local read, waiting = 1, dataset:get(1).input
  return function()
    local run = {}
    while waiting and #run < batch_size and waiting:describe() == (run[1] or waiting):describe() do
      table.insert(run, waiting)
      read = read + 1
      waiting = read <= #dataset and dataset:get(read).input:keep() or nil
    end
    return run[1] and { input = etude.stack(run) }
  end
end

---@param sources string[] Files, and folders to walk.
---@param batch_size integer
---@return fun(): { input: etude.Tensor }?, string[]? next_batch With the file of each row.
---@return nil
---@return nil
---@return any closing
function Reader:batches(sources, batch_size)
  local paths = find_images(sources)
  if #paths == 0 then
    return function() end
  end
  local dataset = images.unlabelled(paths, self._chain)
  local next_batch, state, _, closing
  if self._chain:is_uniform(false) then
    next_batch, state, _, closing = Loader(dataset, { batch_size = batch_size }):batches()
  else
    next_batch = runs_of_one_size(dataset, batch_size)
  end

  local done = 0
  local function next_with_paths()
    local batch = next_batch(state)
    if not batch then
      return nil
    end
    local first = done + 1
    done = done + #batch.input
    return batch, table.move(paths, first, done, 1, {})
  end
  return next_with_paths, nil, nil, closing
end

---@return { input: etude.Tensor }
function Reader:example()
  local sides = step_options.sides(self._size)
  local grey = etude.full({ self._chain.channels, sides.height, sides.width }, 0.5)
  return { input = native.transform_image(grey, nil, self._chain.head, 0, 1, 0):unsqueeze(1) }
end

---@param description table
---@return etude.ImageReader
return function(description)
  return Reader(description)
end
