---A data set whose samples are another's, each passed through a function.
local class = require("etude.class")
local datasets = require("etude.data.dataset")
local errors = require("etude.errors")
local samples = require("etude.data.samples")

---@class etude.MappedDataset: etude.Dataset
---@field fingerprint? string
---@field classes? string[]
---@field set_classes? fun(self: etude.MappedDataset, classes: string[])
---@field with_steps? fun(self: etude.MappedDataset, steps: any): etude.MappedDataset
---@field private _base any
---@field private _change fun(sample: table): table
---@overload fun(dataset: etude.Dataset, change: fun(sample: table): table): etude.MappedDataset
local Mapped = class.new("MappedDataset")

---@private
---@param classes string[]
function Mapped:_set_classes(classes)
  self._base:set_classes(classes)
  self.classes = self._base.classes
end

---@private
---@param steps any
---@return etude.MappedDataset
function Mapped:_with_steps(steps)
  return Mapped(self._base:with_steps(steps), self._change)
end

---@param base any
---@param change any
function Mapped:init(base, change)
  if not datasets.is_dataset(base) or type(change) ~= "function" then
    errors.fail("map needs a data set and a function of a sample, as in dataset:map(change)")
  end
  self._base, self._change = base, change
  if type(base) == "table" then
    self.fingerprint, self.classes = rawget(base, "fingerprint"), rawget(base, "classes")
    self.set_classes = self.classes and base.set_classes and Mapped._set_classes
    self.with_steps = datasets.takes_steps(base) and Mapped._with_steps or nil
  end
end

---@return integer
function Mapped:__len()
  return datasets.size(self._base)
end

---@param index integer
---@return table<string, any>
function Mapped:get(index)
  return self._change(self._base:get(datasets.check_index(index, #self)))
end

---@param loader etude.Loader
function Mapped:_check_loader(loader)
  local check = datasets.own_method(self._base, "_check_loader")
  if check then
    check(self._base, loader)
  end
end

---A streaming data set keeps its own order, and its threads.
---@param cursor etude.Cursor
---@param loader etude.Loader
---@param later? fun(sample: table): table What a map of this one does next.
---@return function next_batch
---@return any state
---@return any closing
function Mapped:_mapped_batches(cursor, loader, later)
  local base, first = self._base, self._change
  local change = later and function(sample)
    return later(first(sample))
  end or first
  local delegate = datasets.own_method(base, "_mapped_batches")
  if delegate then
    return delegate(base, cursor, loader, change)
  end
  return samples({
    get = function(_, index)
      return change(base:get(index))
    end,
  }, cursor)
end

Mapped._batches = Mapped._mapped_batches
Mapped.map = datasets.map

return Mapped
