---CIFAR-10 and CIFAR-100 (Krizhevsky, 2009), from the files of their binary versions.
local ImageDataset = require("etude.data.image_dataset")
local disk = require("etude.disk")
local errors = require("etude.errors")
local native = require("etude.native")
local option = require("etude.option")

local MOST_NAMES_BYTES = 1 << 20

local SPLIT = option.choice({ required = true, choices = { "train", "test" } })
local SCHEMA = {
  folder = option.string({ doc = "Where the archive was unpacked." }),
  transform = option.any({ doc = "As for ImageFolder." }),
}

---@class etude.CifarVersion
---@field classes integer
---@field unpacked string The folder that its archive makes.
---@field names string The file of class names.
---@field splits table<string, string[]>

---@type etude.CifarVersion
local CIFAR_10 = {
  classes = 10,
  unpacked = "cifar-10-batches-bin",
  names = "batches.meta.txt",
  splits = {
    train = {
      "data_batch_1.bin",
      "data_batch_2.bin",
      "data_batch_3.bin",
      "data_batch_4.bin",
      "data_batch_5.bin",
    },
    test = { "test_batch.bin" },
  },
}

---@type etude.CifarVersion
local CIFAR_100 = {
  classes = 100,
  unpacked = "cifar-100-binary",
  names = "fine_label_names.txt",
  splits = { train = { "train.bin" }, test = { "test.bin" } },
}

---@param version etude.CifarVersion
---@param folder string
---@param name string
---@return string? path
local function locate(version, folder, name)
  for _, path in ipairs({
    folder .. "/" .. name,
    ("%s/%s/%s"):format(folder, version.unpacked, name),
  }) do
    if disk.is_file(path) then
      return path
    end
  end
  return nil
end

---@param path string
---@param count integer
---@return string[]
local function read_classes(path, count)
  local classes = {}
  for name in disk.read_text(path, MOST_NAMES_BYTES):gmatch("%S+") do
    table.insert(classes, name)
  end
  if #classes ~= count then
    errors.fail("%s: it should name %d classes, but names %d", path, count, #classes)
  end
  return classes
end

---@param version etude.CifarVersion
---@return fun(split: "train"|"test", options?: string|table): etude.ImageDataset
local function opener(version)
  local owner = "data.cifar" .. version.classes
  local url = ("https://www.cs.toronto.edu/~kriz/cifar-%d-binary.tar.gz"):format(version.classes)
  local advice = ("download %s, unpack it, and give its folder"):format(url)
  return function(split, given)
    local names = version.splits[option.check(owner, "split", SPLIT, split)]
    given = type(given) == "string" and { folder = given } or given
    local options = option.resolve(owner, SCHEMA, given --[[@as table?]])
    if not disk.unless_empty(options.folder) then
      errors.fail("%s needs a folder: %s", owner, advice)
    end

    local set = native.new_image_set(3)
    for _, name in ipairs(names) do
      local path = locate(version, options.folder, name)
      if not path then
        errors.fail("there is no %s in the folder '%s'; %s", name, options.folder, advice)
      end
      set:add_cifar(path --[[@as string]], version.classes)
    end
    local names_path = locate(version, options.folder, version.names)
    local pictures =
      { set = set, channels = 3, origin = ("cifar%d/%s"):format(version.classes, split) }
    local classes = names_path and read_classes(names_path, version.classes)
    return ImageDataset.in_memory(pictures, classes, options.transform)
  end
end

return { cifar10 = opener(CIFAR_10), cifar100 = opener(CIFAR_100) }
