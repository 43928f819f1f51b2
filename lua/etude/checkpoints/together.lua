---Saves a run of several ranks. If nothing is sharded, rank 0 does that alone. Otherwise each rank
---writes a part, and the file that lists the parts follows when all of them are on the disk.
local Folder = require("etude.checkpoints.folder")
local address = require("etude.store.address")
local class = require("etude.class")
local exchange = require("etude.dist.exchange")
local file = require("etude.checkpoints.file")
local native = require("etude.native")
local parts = require("etude.checkpoints.parts")

local together = {}

---The folder as the other ranks see it: rank 0 has the lock, and keeps it tidy.
---@class etude.FollowedFolder: etude.CheckpointFolder
local Followed = class.new("FollowedFolder", Folder)
together.Followed = Followed

function Followed._open() end

function Followed.tidy() end

function Followed._forget_replaced_parts() end

---Stands for a snapshot, and then for its writer.
---@class etude.PartsSnapshot: etude.Object
---@field token string
---@field part etude.Snapshot
---@field listing? etude.Snapshot On rank 0.
---@overload fun(token: string, part: etude.Snapshot, listing?: etude.Snapshot): etude.PartsSnapshot
local PartsSnapshot = class.new("PartsSnapshot")

---@param token string
---@param part etude.Snapshot
---@param listing? etude.Snapshot
function PartsSnapshot:init(token, part, listing)
  self.token, self.part, self.listing = token, part, listing
end

function PartsSnapshot:close()
  self.part:close()
  if self.listing then
    self.listing:close()
  end
end

---@param path string
---@param timeout number
---@return etude.PartsSnapshot
function PartsSnapshot:write(path, timeout)
  exchange.barrier("the writing of a checkpoint") -- rank 0 may still be tidying
  self.path, self.timeout = path, timeout
  self.writer = self.part:write(parts.path_of(path, self.token, (native.place())), timeout)
  return self
end

---@return boolean
function PartsSnapshot:is_settled()
  return not exchange.any("a look at a checkpoint's parts", not self.writer:is_settled())
end

---@return string? failure
function PartsSnapshot:finish()
  local own = self.writer:finish()
  if native.is_run_broken() then
    return self.listing and self.path .. " was not finished" or nil
  end
  for _, failure in ipairs(exchange.gather("the end of a checkpoint's parts", own or false)) do
    if failure then
      return failure
    end
  end
  return self.listing and self.listing:write(self.path, self.timeout):finish()
end

---Rank 0 has those that are whole, since its buffers are the ones that count. Each sharded tensor
---goes to the rank that has least so far.
---@param named etude.NamedTensor[]
---@param writers integer
---@return etude.NamedTensor[][] lists
---@return boolean has_sharded
local function deal(named, writers)
  local lists, loads, sharded = {}, {}, {}
  for number = 1, writers do
    lists[number], loads[number] = {}, 0
  end
  local function give(number, item)
    table.insert(lists[number], item)
    loads[number] = loads[number] + item.tensor:numel()
  end
  for _, item in ipairs(named) do
    if native.is_sharded(item.tensor) then
      table.insert(sharded, item)
    else
      give(1, item)
    end
  end
  loads[1] = exchange.broadcast("the dealing of a checkpoint", loads[1]) -- it has more listeners
  for _, item in ipairs(sharded) do
    local lightest = 1
    for number = 2, writers do
      lightest = loads[number] < loads[lightest] and number or lightest
    end
    give(lightest, item)
  end
  return lists, #sharded > 0
end

---One tensor is gathered at a time, so no device needs room for more.
---@param path string
---@param lists etude.NamedTensor[][]
---@param metadata string[]
---@return etude.Snapshot? own
local function take_turns(path, lists, metadata)
  local own
  for number, list in ipairs(lists) do
    if number - 1 == native.place() then
      own = native.snapshot_tensors(path, list, metadata)
    end
    for _, item in ipairs(number - 1 ~= native.place() and list or {}) do
      local _ <close> = native.gathered(item.tensor)
      native.functions.flush()
    end
  end
  return own
end

---file.snapshot, for all ranks of a sharded run. A bucket gets one file, from rank 0.
---@param path string
---@param root table
---@param summary etude.CheckpointSummary
---@param is_buffer table<string, boolean>
---@return etude.Snapshot? snapshot Nil if this rank has nothing to write.
function together.snapshot(path, root, summary, is_buffer)
  local state, named = file.encode(root, is_buffer)
  local writers = address.is_remote(path) and 1 or select(2, native.place())
  local lists, has_sharded = deal(named, writers)
  if writers == 1 or not has_sharded then
    return take_turns(path, { named }, file.metadata(summary, state))
  end

  local moment = ("%x%05x"):format(os.time(), math.floor(native.functions.now() * 1e6) % (1 << 20))
  summary.parts = exchange.broadcast("the naming of a checkpoint's parts", moment)
  local names = {}
  for rank = 0, writers - 1 do
    names[rank + 1] = parts.path_of(path:match("[^/]*$"), summary.parts, rank)
  end
  local listed = table.concat(names, "/")
  local part = assert(take_turns(path, lists, { "etude.part_of", listed }))
  local listing = exchange.is_rank_zero()
    and native.snapshot_tensors(path, {}, file.metadata(summary, state, listed))
  return PartsSnapshot(summary.parts, part, listing or nil) --[[@as etude.Snapshot]]
end

return together
