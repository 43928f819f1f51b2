---A queue that the host pushes samples to, and the loader that makes batches of them.
local class = require("etude.class")
local errors = require("etude.errors")
local native = require("etude.native")
local option = require("etude.option")

local SCHEMA = {
  batch_size = option.integer({ required = true, min = 1, doc = "Samples in each batch." }),
  replay = option.integer({
    min = 1,
    doc = "How many of the last samples are kept, to fill batches.",
  }),
  fresh = option.integer({ min = 1, doc = "How many new samples a batch waits for." }),
}

---@class etude.QueueLoader: etude.Object
---@field batch_size integer
---@field _queue etude.NativeQueue
---@field _buffer etude.ReplayBuffer
---@overload fun(queue: etude.NativeQueue, options: table): etude.QueueLoader
local QueueLoader = class.new("QueueLoader")

---@param queue etude.NativeQueue
---@param given table
function QueueLoader:init(queue, given)
  local options = option.resolve("a queue's loader", SCHEMA, given)
  local size = options.batch_size
  local replay, fresh = options.replay or size, options.fresh or options.replay and 1 or size
  if fresh > size or replay < size then
    local rule = "a queue's loader needs fresh <= batch_size <= replay, but they are %d, %d and %d"
    errors.fail(rule, fresh, size, replay)
  end
  self.batch_size, self._queue, self._buffer = size, queue, queue:replay(size, replay, fresh)
end

---It has no end.
---@return fun(): etude.Batch
function QueueLoader:batches()
  return function()
    return self._buffer:next(native.random_key())
  end
end

---@return { samples: etude.Tensor, fresh: integer }
function QueueLoader:_take_replay()
  local samples, fresh = self._buffer:save()
  return { samples = samples, fresh = fresh }
end

---@param saved { samples: etude.Tensor, fresh: integer }
function QueueLoader:_restore_replay(saved)
  self._buffer:restore(saved.samples, saved.fresh)
end

---@class etude.Queue: etude.Object
---@field private _native etude.NativeQueue
---@overload fun(queue: etude.NativeQueue): etude.Queue
local Queue = class.new("Queue")

---@param queue etude.NativeQueue
function Queue:init(queue)
  self._native = queue
end

---A loader without an end, of the samples that the host pushes.
---@param options { batch_size: integer, replay?: integer, fresh?: integer }
---@return etude.QueueLoader
function Queue:loader(options)
  return QueueLoader(self._native, options)
end

return Queue
