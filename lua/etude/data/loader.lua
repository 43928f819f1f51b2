local class = require("etude.class")
local datasets = require("etude.data.dataset")
local errors = require("etude.errors")
local native = require("etude.native")
local option = require("etude.option")

local SCHEMA = {
  batch_size = option.integer({ required = true, min = 1, doc = "Samples in each batch." }),
  shuffle = option.boolean({ default = false, doc = "Use another order in each epoch." }),
  drop_last = option.boolean({ default = false, doc = "Leave out a short last batch." }),
  num_workers = option.integer({
    default = 1,
    min = 0,
    max = 256,
    doc = "Threads that read a native data set ahead.",
  }),
  timeout = option.number({
    default = 300,
    above = 0,
    doc = "Seconds to wait for those threads to deliver a batch.",
  }),
}

local START_SCHEMA = {
  epoch = option.integer({ min = 0, doc = "Counts from 0. Left out, each call takes the next." }),
  first_batch = option.integer({ min = 0, doc = "Counts from 0." }),
  divided = option.boolean({ doc = "On several ranks, give only this one's share of each batch." }),
}

---@class etude.LoaderOptions
---@field batch_size integer
---@field shuffle? boolean
---@field drop_last? boolean
---@field num_workers? integer
---@field timeout? number

---@class etude.LoaderStart
---@field epoch? integer
---@field first_batch? integer
---@field divided? boolean

---Joins the samples of a data set into batches.
---@class etude.Loader: etude.Object
---@field dataset etude.Dataset As given.
---@field batch_size integer As given.
---@field shuffle boolean
---@field drop_last boolean
---@field num_workers integer
---@field timeout number
---@field private _next_epoch integer
---@overload fun(dataset: etude.Dataset, options: etude.LoaderOptions): etude.Loader
local Loader = class.new("Loader")
Loader.divides_batches = true

---@param dataset etude.Dataset
---@param options etude.LoaderOptions
function Loader:init(dataset, options)
  if not datasets.is_dataset(dataset) then
    errors.fail(
      "Loader needs a data set, with #dataset and dataset:get(i), but got %s; "
        .. "to make one of tensors, call data.tensors({ input = x, target = y })",
      errors.describe(dataset)
    )
  end
  local metatable = getmetatable(dataset)
  if not (metatable and metatable.__len) and (type(dataset) ~= "table" or #dataset == 0) then
    errors.fail("Loader: the data set has no length; give its metatable a __len")
  end

  self.dataset = dataset
  for name, value in pairs(option.resolve("Loader", SCHEMA, options)) do
    self[name] = value
  end
  self._next_epoch = 0
  local check = datasets.own_method(dataset, "_check_loader")
  if check then
    check(dataset, self)
  end
end

---@return integer batches
function Loader:__len()
  local samples = datasets.size(self.dataset)
  local has_short_batch = not self.drop_last and samples % self.batch_size > 0
  return samples // self.batch_size + (has_short_batch and 1 or 0)
end

local function refuse_loop()
  errors.fail("a Loader is no list or iterator; write: for batch in loader:batches() do")
end

Loader.__call = refuse_loop

---Without this, `ipairs(loader)` would be an epoch without batches.
---@param key any
---@return any
function Loader.__index(_, key)
  if type(key) == "number" then
    refuse_loop()
  end
  return Loader[key]
end

---An epoch may be a single quick step, so the schema is consulted only where something is amiss.
---@param start any
---@return etude.LoaderStart
local function checked_start(start)
  if type(start) ~= "table" then
    return option.resolve("batches", START_SCHEMA, start)
  end
  for name, value in pairs(start) do
    if
      not START_SCHEMA[name]
      or name == "divided"
      or math.type(value) ~= "integer"
      or value < 0
    then
      return option.resolve("batches", START_SCHEMA, start)
    end
  end
  return start
end

---@param steps any A transform.
---@return etude.Loader? loader Like this one, on `dataset:with_steps(steps)` if there is that.
function Loader:with_steps(steps)
  if not datasets.takes_steps(self.dataset) then
    return nil
  end
  local options = {}
  for name in pairs(SCHEMA) do
    options[name] = self[name]
  end
  local dataset = self.dataset --[[@as any]]
  return Loader(dataset:with_steps(steps), options)
end

---Iterates over one epoch. Its order depends only on the seed and the epoch's number.
---@param start? etude.LoaderStart
---@return fun(state: any): table<string, any>? next_batch
---@return any state
---@return nil
---@return any closing Closing it stops the threads, if there are any.
function Loader:batches(start)
  start = checked_start(start)
  local dataset = self.dataset
  local cursor = native.new_cursor(
    datasets.size(dataset),
    self.batch_size,
    self.shuffle,
    self.drop_last,
    start.epoch or self._next_epoch,
    start.first_batch or 0,
    start.divided
  )
  if not start.epoch then
    self._next_epoch = self._next_epoch + 1
  end
  ---@type function
  local make = datasets.own_method(dataset, "_batches") or require("etude.data.samples")
  local next_batch, state, closing = make(dataset, cursor, self)
  return next_batch, state, nil, closing
end

return Loader
