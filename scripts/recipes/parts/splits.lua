---Finds the images to train on and those to score on.
local etude = require("etude")
local option = etude.option

local HELD_OUT_NAMES = { "val", "valid", "validation", "test" }

local splits = {}

---Adds the options that `splits.open` reads to a recipe's own.
---@param schema etude.Schema
---@return etude.Schema
function splits.with_options(schema)
  schema.validation = option.string({ doc = "A second folder like data, to score on." })
  schema.held_out = option.number({
    default = 0.2,
    above = 0,
    below = 1,
    doc = "The share to score on, if no folder is set aside for that.",
  })
  schema.split_seed = option.integer({ default = 0, doc = "Chooses that share." })
  schema.skip_bad = option.boolean({ default = false, doc = "Warn of bad files, and go on." })
  return schema
end

---@param folder string
---@param names string[]
---@return string? path Of the first that is in the folder.
function splits.find(folder, names)
  for _, name in ipairs(names) do
    local path = folder:gsub("/$", "") .. "/" .. name
    local file <close> = io.open(path)
    if file then
      return path
    end
  end
  return nil
end

---A lone folder named train is a class of vehicle, unless one for scoring lies beside it.
---@param options { data: string, validation?: string, held_out: number, split_seed: integer }
---@param open fun(folder: string): etude.ImageDataset
---@return etude.ImageDataset train
---@return etude.ImageDataset validation
function splits.open(options, open)
  local train = splits.find(options.data, { "train" })
  local beside = train and splits.find(options.data, HELD_OUT_NAMES)
  local all = open(beside and train or options.data)
  local validation = options.validation or beside
  if validation then
    return all, open(validation)
  end
  return all:split(1 - options.held_out, { seed = options.split_seed })
end

return splits
