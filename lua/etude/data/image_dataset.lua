---The data set behind ImageFolder, ImagePairs, CIFAR and transformed IDX files.
local Chain = require("etude.data.chain")
local class = require("etude.class")
local datasets = require("etude.data.dataset")
local errors = require("etude.errors")
local native = require("etude.native")
local option = require("etude.option")
local tables = require("etude.tables")

local STEP = option.table({ required = true })
local SPLIT = {
  seed = option.integer({ default = 0, doc = "Chooses the samples, whatever the run's seed is." }),
}

---What the parts of a data set share.
---@class etude.Pictures
---@field set etude.ImageSet
---@field channels integer
---@field paths? string[] Of each entry, unless they are in memory.
---@field mask_paths? string[]
---@field origin? string The name of those in memory.
---@field has_masks? boolean
---@field cache_bytes? integer

---@class etude.ImageSelection
---@field entries integer[]
---@field labels? integer[]
---@field classes? string[]

---@class etude.ImageDataset: etude.Dataset
---@field classes? string[] The names. Label 0 is classes[1].
---@field preprocessing? table The transform as plain data; nil if a step is random or a function.
---@field _pictures etude.Pictures
---@field _chain etude.Chain
---@field private _entries integer[]
---@field private _labels? integer[]
---@field private _source? etude.Source
---@field private _extension? { steps: any, dataset: etude.ImageDataset }
---@overload fun(pictures: etude.Pictures, selection: etude.ImageSelection, chain: etude.Chain): etude.ImageDataset
local ImageDataset = class.new("ImageDataset")

---@param pictures etude.Pictures
---@param selection etude.ImageSelection
---@param chain etude.Chain
function ImageDataset:init(pictures, selection, chain)
  self._pictures, self._entries, self._labels = pictures, selection.entries, selection.labels
  self.classes = selection.classes
  self:_use(chain)
end

---All the images of a set in memory, with their own labels.
---@param pictures etude.Pictures
---@param classes? string[]
---@param transform any
---@return etude.ImageDataset
function ImageDataset.in_memory(pictures, classes, transform)
  local selection = { entries = {}, labels = pictures.set:labels(), classes = classes }
  for entry = 1, #selection.labels do
    selection.entries[entry] = entry
  end
  return ImageDataset(pictures, selection, Chain(transform, pictures.channels))
end

---@private
---@param chain etude.Chain
function ImageDataset:_use(chain)
  self._chain, self.preprocessing = chain, chain:describe()
  self._source, self._extension = nil, nil
  if self.preprocessing and not chain:is_uniform(false) and #self > 0 then
    self.preprocessing.size = { self._pictures.set:size_of(self._entries[1]) }
  end
end

---@return etude.Source
function ImageDataset:_open()
  local set, cache_bytes = self._pictures.set, self._pictures.cache_bytes or 0
  self._source = self._source
    or native.open_images(set, self._entries, self._labels, self._chain.head, cache_bytes)
  return self._source
end

---@param index integer
---@param draws etude.Cursor|integer
---@param image etude.Tensor As the chain's head leaves it.
---@param mask? etude.Tensor
---@return { input: etude.Tensor, target: etude.Tensor|integer|nil }
function ImageDataset:_finish(index, draws, image, mask)
  image, mask = self._chain:finish(image, mask, index, draws)
  return { input = image, target = mask or self._labels and self._labels[index] }
end

ImageDataset._batches = require("etude.data.image_batches")
ImageDataset.map = datasets.map

---@return integer
function ImageDataset:__len()
  return #self._entries
end

---Draws as Etude's random functions do, so a data set that wraps this one is augmented too.
---@param index integer
---@return { input: etude.Tensor, target: etude.Tensor|integer|nil }
function ImageDataset:get(index)
  index = datasets.check_index(index, #self)
  local key = self._chain.is_random and native.random_key() or 0
  return self:_finish(index, key, native.image_sample(self:_open(), index, key))
end

---Where a sample comes from.
---@param index integer
---@return string name The sample's file.
function ImageDataset:name(index)
  local entry, paths = self._entries[datasets.check_index(index, #self)], self._pictures.paths
  return paths and paths[entry] or ("%s:%d"):format(self._pictures.origin, entry)
end

---@param index integer
---@return integer|string target Its label, or the file of its mask.
function ImageDataset:_stored_target(index)
  return self._labels and self._labels[index] or self._pictures.mask_paths[self._entries[index]]
end

---For class weights.
---@return integer[] counts The samples of each class; with masks, which it reads, the pixels.
function ImageDataset:class_counts()
  local counts = {}
  for index, entry in ipairs(self._entries) do
    if self._labels then
      local place = self._labels[index] + 1
      counts[place] = (counts[place] or 0) + 1
    else
      self._pictures.set:count_mask(entry, counts)
    end
  end
  local places = tables.sorted_keys(counts)
  for place = 1, self.classes and #self.classes or places[#places] or 0 do
    counts[place] = counts[place] or 0
  end
  return counts
end

---The same samples under another transform.
---@param transform any
---@return etude.ImageDataset
function ImageDataset:with_transform(transform)
  local selection = { entries = self._entries, labels = self._labels, classes = self.classes }
  return ImageDataset(self._pictures, selection, Chain(transform, self._pictures.channels))
end

---The same samples, with more steps before any function or Normalize. The same list gives the
---same data set again, so that its cache lasts from one epoch to the next.
---@param steps any A transform.
---@return etude.ImageDataset
function ImageDataset:with_steps(steps)
  if not (self._extension and self._extension.steps == steps) then
    local dataset = self:with_transform(self._chain:extended(steps).steps)
    self._extension = { steps = steps, dataset = dataset }
  end
  return self._extension.dataset
end

---Puts a native step before Normalize, or last, unless the transform has one of that name.
---@param step etude.Step
---@return boolean inserted
function ImageDataset:insert_transform(step)
  option.check("insert_transform", "the step", STEP, step)
  local chain = self._chain:with(Chain.check_step(step))
  if chain then
    self:_use(chain)
  end
  return chain ~= nil
end

---Numbers the classes as the list does.
---@param classes string[]
function ImageDataset:set_classes(classes)
  classes = option.check("set_classes", "the classes", datasets.CLASSES, classes or false)
  if not (self._labels and self.classes) then
    errors.fail("this data set's labels come from its files as numbers, so they cannot be changed")
  end
  local label_of, labels = {}, {}
  for position, name in ipairs(classes) do
    label_of[name] = position - 1
  end
  for index, label in ipairs(self._labels) do
    local name = self.classes[label + 1]
    labels[index] = label_of[name]
    if not labels[index] then
      errors.unknown("the list of classes for " .. self:name(index), "class", name, classes)
    end
  end
  self.classes, self._labels = classes, labels
  self._source, self._extension = nil, nil
end

---Depends on the file's own name, so that moving the folder changes nothing, and new files little.
---@param name string
---@param seed integer
---@return integer
local function lot_of(name, seed)
  local lot = native.hash(seed, 0)
  for byte in name:match("[^/]*$"):gmatch(".") do
    lot = native.hash(lot, byte:byte())
  end
  return lot
end

---@private
---@param fraction number
---@param seed integer
---@return table<integer, boolean> is_chosen By index.
function ImageDataset:_choose(fraction, seed)
  local groups, lots, is_chosen = {}, {}, {}
  for index, entry in ipairs(self._entries) do
    local label, paths = self._labels and self._labels[index] or 0, self._pictures.paths
    groups[label] = groups[label] or {}
    table.insert(groups[label], index)
    lots[index] = lot_of(paths and paths[entry] or tostring(entry), seed)
  end
  for _, group in pairs(groups) do
    table.sort(group, function(a, b)
      return lots[a] < lots[b] or lots[a] == lots[b] and a < b
    end)
    local count = math.floor(fraction * #group + 0.5)
    for place = 1, #group > 1 and math.max(1, math.min(count, #group - 1)) or count do
      is_chosen[group[place]] = true
    end
  end
  return is_chosen
end

---Gives that fraction of each class, and the rest. A class of two or more is in both. The choice
---depends on the seed and the files' names.
---@param fraction number
---@param given? { seed?: integer }
---@return etude.ImageDataset
---@return etude.ImageDataset
function ImageDataset:split(fraction, given)
  fraction = option.check("split", "the fraction", datasets.FRACTION, fraction)
  local is_chosen = self:_choose(fraction, option.resolve("split", SPLIT, given).seed)
  local function part(wanted)
    local selection = { entries = {}, labels = self._labels and {}, classes = self.classes }
    for index, entry in ipairs(self._entries) do
      if is_chosen[index] == wanted then
        table.insert(selection.entries, entry)
        if self._labels then
          table.insert(selection.labels, self._labels[index])
        end
      end
    end
    if #selection.entries == 0 then
      errors.fail("split: no class has two samples, so one part would be empty")
    end
    return ImageDataset(self._pictures, selection, self._chain)
  end
  return part(true), part(nil)
end

return ImageDataset
