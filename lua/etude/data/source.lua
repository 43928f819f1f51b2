---Data sets that the engine reads, on the loader's threads.
local class = require("etude.class")
local datasets = require("etude.data.dataset")
local native = require("etude.native")
local option = require("etude.option")

local PATH = option.string({ required = true })
local IDX_SCHEMA = {
  transform = option.any({ doc = "Makes it a data set of images, which needs N x H x W bytes." }),
}

---@class etude.NativeDataset: etude.Dataset
---@field private _source etude.Source
---@field private _open_images fun(): etude.ImageDataset
---@field private _images? etude.ImageDataset
---@overload fun(source: etude.Source, open_images: function): etude.NativeDataset
local NativeDataset = class.new("NativeDataset")

---@param source etude.Source
---@param open_images fun(): etude.ImageDataset Reads the same files as images.
function NativeDataset:init(source, open_images)
  self._source, self._open_images = source, open_images
end

---@param steps any A transform.
---@return etude.ImageDataset
function NativeDataset:with_steps(steps)
  self._images = self._images or self._open_images()
  return self._images:with_steps(steps)
end

---@return integer
function NativeDataset:__len()
  return #self._source
end

---@param index integer
---@return table<string, etude.Tensor|number|boolean>
function NativeDataset:get(index)
  return self._source:get(datasets.check_index(index, #self._source))
end

---@param cursor etude.Cursor
---@param loader etude.Loader
---@return function next_batch
---@return etude.Prefetcher state
---@return etude.Prefetcher closing
function NativeDataset:_batches(cursor, loader)
  local prefetcher = self._source:prefetch(cursor, loader.num_workers, loader.timeout)
  return prefetcher.next, prefetcher, prefetcher
end

NativeDataset.map = datasets.map

local source = {}

---Reads a pair of IDX files, gzipped or not.
---@param images_path string
---@param labels_path string
---@param given? { transform?: any }
---@return etude.Dataset
function source.idx(images_path, labels_path, given)
  option.check("data.idx", "images_path", PATH, images_path)
  option.check("data.idx", "labels_path", PATH, labels_path)
  local transform = option.resolve("data.idx", IDX_SCHEMA, given).transform
  local function open_images()
    local pictures = { set = native.new_image_set(1), channels = 1, origin = images_path }
    pictures.set:add_idx(images_path, labels_path)
    return require("etude.data.image_dataset").in_memory(pictures, nil, transform)
  end
  if transform == nil then
    return NativeDataset(native.open_idx(images_path, labels_path), open_images)
  end
  return open_images()
end

---@param opened etude.Source
---@return etude.Dataset
function source.of_host(opened)
  return NativeDataset(opened, function()
    require("etude.errors").fail("a host's data set takes no native transform of images")
  end)
end

return source
