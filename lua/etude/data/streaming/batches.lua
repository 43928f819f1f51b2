---Makes the batches of a streaming data set. The loader's threads decode the samples, and stack
---them unless Lua has to see each.
local errors = require("etude.errors")
local native = require("etude.native")
local progress = require("etude.progress")
local samples = require("etude.data.samples")

local QUIET_SECONDS, LOOK_SECONDS = 0.5, 0.1

---The timeout counts from the last byte that arrived.
---@param reader etude.StreamReader
---@param timeout number
local function watch(reader, timeout)
  local _, total, shards = reader:progress()
  local meter <close> = progress(shards == 1 and "1 shard" or shards .. " shards", total)
  local last_arrived, last_change = nil, native.functions.now() - QUIET_SECONDS
  repeat
    local arrived, _, _, awaited = reader:progress()
    if last_arrived and arrived ~= last_arrived then
      last_change = native.functions.now()
    elseif native.functions.now() - last_change > timeout then
      local cause = awaited and (", waiting for " .. awaited) or ""
      errors.fail("the loader gave up on a batch after its timeout of %s s%s", timeout, cause)
    end
    if meter and arrived < total then
      meter.update(arrived)
    end
    last_arrived = arrived
  until reader:wait(LOOK_SECONDS)
end

---@param set etude.StreamSet
---@param cursor etude.Cursor
---@param loader etude.Loader
---@param change? fun(sample: table, index: integer): table
---@return function next_batch
---@return nil
---@return etude.StreamReader closing
return function(set, cursor, loader, change)
  local reader = native.open_stream_reader(set, cursor, loader.num_workers, loader.timeout)
  local row = 0
  local by_sample = samples({
    get = function(_, index)
      row = row + 1
      local sample = reader:sample(row)
      if change then
        return change(sample, index)
      end
      return sample
    end,
  }, reader --[[@as etude.Cursor]])

  local function next_batch()
    if not reader:wait(QUIET_SECONDS) then
      watch(reader, loader.timeout)
    end
    if not reader:next() then
      return nil
    end
    row = 0
    return not change and reader:stacked() or by_sample()
  end
  return next_batch, nil, reader
end
