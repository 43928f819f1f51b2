---Data sets of image files, and single images.
local Chain = require("etude.data.chain")
local ImageDataset = require("etude.data.image_dataset")
local datasets = require("etude.data.dataset")
local errors = require("etude.errors")
local files = require("etude.data.image_files")
local native = require("etude.native")
local option = require("etude.option")
local tables = require("etude.tables")

local MIB, DEFAULT_CACHE_MIB = 1 << 20, 1024
local TRAINING_NAMES = { train = true, training = true }
local HELD_OUT_NAMES = { val = true, valid = true, validation = true, test = true, testing = true }
local PATH = option.string({ required = true })
local MEBIBYTES = option.number({ min = 0, max = 1 << 22 })

local READING = {
  transform = option.any({ doc = "Transforms, functions or a model's preprocessing." }),
  channels = Chain.CHANNELS,
}
local FOLDER = tables.merge(READING, {
  classes = datasets.CLASSES,
  skip_bad = option.boolean({ default = false, doc = "Warn of bad files, and leave them out." }),
  cache = option.custom("true, false or a number of MiB, up to 4194304", function(value)
    return value == true and DEFAULT_CACHE_MIB or MEBIBYTES.accept(value or 0)
  end, { default = false, doc = "MiB of decoded images to keep; true is 1024." }),
})
local PAIRS = tables.merge(FOLDER, {
  ignore_index = option.integer({ min = 0, max = 65535, doc = "This value in masks becomes -1." }),
  mask_suffix = option.string({ default = "", doc = "What a mask's name adds to its image's." }),
})

local images = {}

---@param set etude.ImageSet
---@param chain etude.Chain
---@param cache? number In MiB.
---@return etude.Pictures
local function new_pictures(set, chain, cache)
  local cache_bytes = math.floor((cache or 0) * MIB)
  return { set = set, channels = chain.channels, paths = {}, cache_bytes = cache_bytes }
end

---A data set of files that have no labels.
---@param paths string[]
---@param chain etude.Chain
---@return etude.ImageDataset
function images.unlabelled(paths, chain)
  local pictures, entries = new_pictures(native.new_image_set(chain.channels), chain), {}
  for index, path in ipairs(paths) do
    entries[index], pictures.paths[index] = pictures.set:add_file(path), path
  end
  return ImageDataset(pictures, { entries = entries }, chain)
end

---Images count at any depth, so the folder above the splits would open, with those as its classes.
---@param folder string
---@param classes string[]
local function warn_of_splits(folder, classes)
  local training, held_out
  for _, name in ipairs(classes) do
    training = training or TRAINING_NAMES[name:lower()] and name
    held_out = held_out or HELD_OUT_NAMES[name:lower()] and name
  end
  if training and held_out then
    local message = "ImageFolder takes '%s' and '%s' for classes; if they are splits, open %s"
    errors.warn(message, training, held_out, files.join(folder, training))
  end
end

---Each folder in `folder` is a class, with the images at any depth below it.
---@param folder string
---@param given? table
---@return etude.ImageDataset
function images.ImageFolder(folder, given)
  option.check("ImageFolder", "folder", PATH, folder)
  local options = option.resolve("ImageFolder", FOLDER, given)
  local chain = Chain(options.transform, options.channels)
  local pictures = new_pictures(native.new_image_set(chain.channels), chain, options.cache)
  local selection, faults = { entries = {}, labels = {}, classes = {} }, {}

  local _, classes = files.list(folder)
  for label, name in ipairs(classes) do
    for _, path in ipairs(files.find(files.join(folder, name), faults, options.skip_bad, folder)) do
      local entry = pictures.set:add_file(path)
      pictures.paths[entry], selection.entries[entry], selection.labels[entry] =
        path, entry, label - 1
    end
  end
  files.report("ImageFolder", faults, options.skip_bad)
  if #selection.entries == 0 then
    errors.fail(
      "ImageFolder needs a folder for each class, with its images inside, as in %s; it found none",
      files.join(folder, "cat/1.jpg")
    )
  end

  warn_of_splits(folder, classes)
  selection.classes = classes
  local dataset = ImageDataset(pictures, selection, chain)
  if options.classes then
    dataset:set_classes(options.classes)
  end
  return dataset
end

---@param folder string
---@param path string Of a file below it.
---@return string
local function stem_below(folder, path)
  return (path:sub(#files.join(folder, "") + 1):gsub("%.[^./]*$", ""))
end

---@param folder string
---@param faults string[]
---@param thorough boolean
---@return table<string, string> paths By stem.
local function find_masks(folder, faults, thorough)
  local masks = {}
  for _, path in ipairs(files.find(folder, faults, thorough)) do
    local stem = stem_below(folder, path)
    if not masks[stem] or path:lower():find("%.png$") then
      masks[stem] = path
    end
  end
  return masks
end

---@param image_folder string
---@param mask_folder string
---@param options table
---@param faults string[]
---@return { image: string, mask: string }[]
local function find_pairs(image_folder, mask_folder, options, faults)
  local masks = find_masks(mask_folder, faults, options.skip_bad)
  local found, lonely, is_mask = {}, {}, {}
  for _, path in ipairs(files.find(image_folder, faults, options.skip_bad)) do
    local mask = masks[stem_below(image_folder, path) .. options.mask_suffix]
    if mask and mask ~= path then
      table.insert(found, { image = path, mask = mask })
      is_mask[mask] = true
    else
      table.insert(lonely, path)
    end
  end
  for _, path in ipairs(lonely) do
    if not is_mask[path] then -- masks may lie among their images
      local name = stem_below(image_folder, path) .. options.mask_suffix .. ".png"
      table.insert(faults, ("%s: it has no mask %s"):format(path, files.join(mask_folder, name)))
    end
  end
  return found
end

---Pairs each image with the mask of the same name, apart from the extension.
---@param image_folder string
---@param mask_folder string
---@param given? table
---@return etude.ImageDataset
function images.ImagePairs(image_folder, mask_folder, given)
  option.check("ImagePairs", "the folder of images", PATH, image_folder)
  option.check("ImagePairs", "the folder of masks", PATH, mask_folder)
  local options = option.resolve("ImagePairs", PAIRS, given)
  local chain, classes = Chain(options.transform, options.channels), options.classes
  local set = native.new_image_set(chain.channels, options.ignore_index, classes and #classes)
  local pictures, entries, faults = new_pictures(set, chain, options.cache), {}, {}
  pictures.has_masks, pictures.mask_paths = true, {}

  for _, pair in ipairs(find_pairs(image_folder, mask_folder, options, faults)) do
    local entry = set:add_file(pair.image, pair.mask)
    pictures.paths[entry], pictures.mask_paths[entry] = pair.image, pair.mask
    local suits, fault = true, nil
    if options.skip_bad then
      suits, fault = pcall(set.size_of, set, entry)
    end
    if suits then
      table.insert(entries, entry)
    else
      table.insert(faults, fault)
    end
  end

  files.report("ImagePairs", faults, options.skip_bad)
  if #entries == 0 then
    errors.fail("ImagePairs found no image with a mask in '%s'", image_folder)
  end
  return ImageDataset(pictures, { entries = entries, classes = classes }, chain)
end

---@param path string
---@param given? { transform?: any, channels?: integer }
---@return etude.Tensor image float32[channels, height, width], from 0 to 1 unless normalised.
function images.read_image(path, given)
  option.check("read_image", "path", PATH, path)
  local options = option.resolve("read_image", READING, given)
  return images.unlabelled({ path }, Chain(options.transform, options.channels)):get(1).input
end

---Draws as Etude's random functions do.
---@param image etude.Tensor float32[1 or 3, height, width], from 0 to 1.
---@param transform any
---@param mask? etude.Tensor int64[height, width]
---@return etude.Tensor image
---@return etude.Tensor? mask
function images.transform_image(image, transform, mask)
  option.check("transform_image", "the image", option.tensor({ required = true }), image)
  local chain = Chain(transform, image:dim() == 3 and #image == 1 and 1 or 3)
  local key = chain.is_random and native.random_key() or 0
  if #chain.head > 0 then
    image, mask = native.transform_image(image, mask, chain.head, key, 1, 0)
  end
  return chain:finish(image, mask, 1, key)
end

---@param path string
---@return etude.Tensor mask int64[height, width]
function images.read_mask(path)
  option.check("read_mask", "path", PATH, path)
  return native.read_mask(path):to("int64")
end

return images
