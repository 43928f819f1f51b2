---What the Trainer needs of a loader, and of a batch.
local errors = require("etude.errors")
local native = require("etude.native")
local option = require("etude.option")
local tables = require("etude.tables")

local is_tensor = native.functions.is_tensor

local loaders = {}

---Starts the fingerprint of a streaming data set.
loaders.STREAM_MARK = "stream-"

---These are sure to have a row for each sample. Other fields, such as class weights, may not.
local USUAL_FIELDS = { "input", "input_ids", "target", "labels" }

---A data.Loader, or any object with its `batches` method. A length is optional.
---@class etude.Batches
---@field batches fun(self: any, position: etude.LoaderStart): function, any, any, any
---@field divides_batches? boolean With `divided` in the position, it gives this rank's share alone.

---@param value any
---@return boolean
function loaders.is_loader(value)
  return type(value) == "table" and type(value.batches) == "function"
end

---@param spec? etude.OptionSpec
---@return etude.Option
function loaders.option(spec)
  return option.custom(
    "a loader, such as data.Loader(dataset, { batch_size = 32 })",
    function(value)
      return loaders.is_loader(value) and value or nil
    end,
    spec
  )
end

---@param spec? etude.OptionSpec
---@return etude.Option
function loaders.subset_option(spec)
  return option.custom("a number of batches of at least 1, or -1 for all", function(value)
    local count = option.integer({ min = -1 }).accept(value)
    return count ~= 0 and count or nil
  end, spec)
end

---@param loader etude.Batches
---@return integer?
function loaders.length_of(loader)
  local metatable = getmetatable(loader)
  return metatable and metatable.__len and #loader or nil
end

---@param loader any
---@return boolean # Whether it is the loader of a host's queue.
function loaders.reads_queue(loader)
  return rawget(getmetatable(loader) or {}, "_take_replay") ~= nil
end

---@param loader any
---@return string? fingerprint What its data set gives to stand for its contents.
function loaders.fingerprint_of(loader)
  local dataset = rawget(loader, "dataset")
  local fingerprint = type(dataset) == "table" and rawget(dataset, "fingerprint")
  return type(fingerprint) == "string" and fingerprint or nil
end

---@param value any
---@return boolean
local function has_rows(value)
  return is_tensor(value) and value:dim() > 0
end

---@param batch etude.Batch
---@return integer
function loaders.count_rows(batch)
  for _, name in ipairs(USUAL_FIELDS) do
    if has_rows(batch[name]) then
      return #batch[name]
    end
  end
  for _, name in ipairs(tables.sorted_keys(batch)) do
    if has_rows(batch[name]) then
      return #batch[name]
    end
  end
  errors.fail("a batch needs a tensor with one row for each sample, but this one has none")
  return 0
end

---Only a `max_length` tells a language model's input from other integers, such as categories.
---@param batch etude.Batch
---@param model table
---@return integer
local function count_tokens(batch, model)
  local ids = batch.input_ids
  if not ids and model.max_length and has_rows(batch.input) then
    ids = not batch.input:is_floating_point() and batch.input
  end
  return has_rows(ids) and ids:numel() or 0
end

local COUNT = option.integer({ min = 0, required = true })

---@param batch any
---@param options table The Trainer's.
---@return integer samples
---@return integer tokens
function loaders.count(batch, options)
  if type(batch) ~= "table" then
    errors.fail("a batch must be a table of named tensors, but is %s", errors.describe(batch))
  elseif batch[1] ~= nil then
    errors.fail("a batch must name its tensors, as in { input = x, target = y }, but is a list")
  end
  local custom = options.get_num_tokens_in_batch
  local tokens = custom
    and option.check("get_num_tokens_in_batch", "its result", COUNT, custom(batch))
  return loaders.count_rows(batch), tokens or count_tokens(batch, options.model)
end

return loaders
