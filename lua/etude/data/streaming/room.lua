---How much of a cache the shards in use can take, which is known before any is fetched.
local amounts = require("etude.data.amounts")
local errors = require("etude.errors")

local room = {}

---@param list etude.Stream[]
---@return integer[] sums Entry n is the size of the n largest shards that go into the cache.
function room.measure(list)
  local sums = {}
  for _, stream in ipairs(list) do
    for number = 1, stream.samples > 0 and stream.facts.shards or 0 do
      local shard = stream.index:shard(number)
      local is_cached = shard.samples > 0 and (shard.compression or not stream.is_in_place)
      sums[#sums + 1] = is_cached and shard.bytes or nil
    end
  end
  table.sort(sums, function(a, b)
    return a > b
  end)
  for count = 2, #sums do
    sums[count] = sums[count - 1] + sums[count]
  end
  return sums
end

---Narrows the window before the lanes, since those are what nodes divide among themselves.
---@param shards integer
---@param lanes integer
---@return string
local function settings_for(shards, lanes)
  while lanes > shards do
    lanes = lanes // 2
  end
  return ("lanes = %d and window = %d"):format(lanes, shards // lanes)
end

---@param sums integer[]
---@param options { cache_limit?: integer, lanes: integer, window: integer }
---@param is_shuffled boolean
function room.check(sums, options, is_shuffled)
  local limit, at_once = options.cache_limit, is_shuffled and options.lanes * options.window or 1
  local needed = sums[math.min(at_once, #sums)] or 0
  if not limit or needed <= limit then
    return
  end
  local start = ("data.Streaming: the cache_limit of %s is too small"):format(
    amounts.spell_bytes(limit)
  )
  local enough = ("set cache_limit = '%s'"):format(amounts.spell_bytes(needed))
  if not is_shuffled then
    errors.fail("%s for the largest shard; %s or more", start, enough)
  end
  local fitting = 1
  while sums[fitting + 1] <= limit do
    fitting = fitting + 1
  end
  errors.fail(
    "%s for a shuffle of %d lanes with a window of %d, which reads %d shards at a time; "
      .. "%s or more, or %s",
    start,
    options.lanes,
    options.window,
    math.min(at_once, #sums),
    enough,
    settings_for(fitting, options.lanes)
  )
end

return room
