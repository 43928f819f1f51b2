---The streams of a streaming data set: where each is, and how many of its samples an epoch has.
local Store = require("etude.store")
local address = require("etude.store.address")
local amounts = require("etude.data.amounts")
local errors = require("etude.errors")
local native = require("etude.native")
local option = require("etude.option")

local streams = {}

local OWNER = "data.Streaming"
local WEIGHTS = { "proportion", "repeats", "choose" }
local MOST_SAMPLES = 1 << 56

local SCHEMA = {
  remote = Store.option({ required = true, doc = "Where it is." }),
  split = option.string({ doc = "A folder below the remote." }),
  proportion = option.number({ min = 0, doc = "Its share of an epoch, beside the others'." }),
  repeats = option.number({ min = 0, doc = "How often an epoch has each of its samples." }),
  choose = amounts.count({ doc = "How many samples it gives to an epoch." }),
}

---@class etude.Stream
---@field store etude.Store
---@field index etude.MDSIndex
---@field facts etude.MDSFacts
---@field is_in_place boolean
---@field samples integer In an epoch.
---@field root? string The folder that must not be written to.
---@field options table

---`repeat` is a keyword of Lua's, but a recipe that is ported may have it in brackets.
---@param given any
---@return table
local function resolve(given)
  local options = {}
  for name, value in pairs(option.check(OWNER, "each stream", option.table(), given)) do
    options[name == "repeat" and "repeats" or name] = value
  end
  options = option.resolve("a stream", SCHEMA, options)
  local weights = 0
  for _, name in ipairs(WEIGHTS) do
    weights = weights + (options[name] and 1 or 0)
  end
  if weights > 1 then
    errors.fail("a stream takes only one of proportion, repeats and choose")
  end
  return options
end

---@param own table
---@param shared table
---@return etude.Stream
local function open(own, shared)
  local patience = { retries = shared.download_retry, timeout = shared.download_timeout }
  if Store.is_store(own.remote) and next(patience) then
    errors.fail("%s: an etude.Store has its own retries and timeout; give them to it", OWNER)
  end
  local remote, split = Store.of(own.remote, patience), own.split or shared.split
  local store = split and remote:below((split:gsub("/+$", ""))) or remote
  local index = native.load_mds_index(store._native)
  local facts = index:facts()
  if facts.samples == 0 then
    errors.fail("%s has no samples", store.address)
  end
  return {
    store = store,
    index = index,
    facts = facts,
    is_in_place = store.kind == "folder" and not shared.cache,
    samples = facts.samples,
    root = remote.kind == "folder" and remote.address or nil,
    options = own,
  }
end

---Rounds the running sum, so that the counts add up and each is within one of its share.
---@param list etude.Stream[]
---@param total integer
local function share_out(list, total)
  local sum, running, given = 0, 0, 0
  for _, stream in ipairs(list) do
    sum = sum + (stream.options.proportion or stream.facts.samples)
  end
  if sum == 0 then
    errors.fail("%s: the proportions are all 0", OWNER)
  end
  for _, stream in ipairs(list) do
    running = running + (stream.options.proportion or stream.facts.samples)
    local due = running == sum and total or math.floor(total * (running / sum) + 0.5)
    stream.samples, given = due - given, due
  end
end

---@param list etude.Stream[]
---@param epoch_size? integer
local function count(list, epoch_size)
  local proportions, has_counts, total = 0, false, 0
  for _, stream in ipairs(list) do
    local own = stream.options
    proportions = proportions + (own.proportion and 1 or 0)
    has_counts = has_counts or own.repeats or own.choose
    total = total + stream.facts.samples
    local repeated = own.repeats and own.repeats * (1 + 2 ^ -50) * stream.facts.samples
    stream.samples = own.choose or math.floor(math.min(repeated or stream.samples, MOST_SAMPLES))
  end
  if proportions > 0 and proportions < #list then
    errors.fail("%s: give a proportion to every stream, or to none", OWNER)
  elseif has_counts and epoch_size then
    errors.fail("%s: repeats and choose settle the size of an epoch; leave out epoch_size", OWNER)
  elseif proportions > 0 or epoch_size then
    share_out(list, epoch_size or total)
  end
end

---@param options table Of data.Streaming.
---@return etude.Stream[]
function streams.open(options)
  if (options.remote == nil) == (options.streams == nil) then
    errors.fail("%s needs either a remote, which may be a folder, or a list of streams", OWNER)
  end
  local list = {}
  for number, given in ipairs(options.streams or { { remote = options.remote } }) do
    list[number] = open(resolve(given), options)
  end
  count(list, options.epoch_size)
  return list
end

---@param list etude.Stream[]
---@param cache string
function streams.check_cache(list, cache)
  for _, stream in ipairs(list) do
    if stream.root and address.is_within(cache, stream.root) then
      local problem = "%s: the cache '%s' is within the source '%s', which is never written to"
      errors.fail(problem .. "; name another folder as the cache", OWNER, cache, stream.root)
    end
  end
end

return streams
