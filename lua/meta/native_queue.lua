---@meta
---What lua/host/queue.c gives to lua/etude/embedding/.

---@class etude.NativeQueue
---@field replay fun(self, batch_size: integer, capacity: integer, fresh: integer): etude.ReplayBuffer
---@field example fun(self): etude.Batch One sample of zeros.

---@class etude.ReplayBuffer
---@field gather fun(self): boolean Whether there are enough new samples for a batch.
---@field next fun(self, key: integer): etude.Batch
---@field save fun(self): etude.Tensor, integer Its samples, and how many of them are in no batch yet.
---@field restore fun(self, samples: etude.Tensor, fresh: integer)
