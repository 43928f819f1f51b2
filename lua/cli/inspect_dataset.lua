---Describes an MDS data set, and verifies each shard without keeping it.
local Store = require("etude.store")
local amounts = require("etude.data.amounts")
local facts = require("etude.cli.facts")
local failure = require("etude.cli.failure")
local native = require("etude.native")
local progress = require("etude.progress")
local room = require("etude.data.streaming.room")
local tables = require("etude.tables")
local units = require("etude.cli.units")

local USUAL_SHARDS_AT_ONCE, MOST_FAULTS = 16 * 8, 20

---@param set table<string, boolean>
---@return string
local function listed(set)
  return table.concat(tables.sorted_keys(set), ", ")
end

---@class etude.cli.ShardTotals
---@field bytes integer
---@field stored_bytes? integer Unless the index leaves it out.
---@field compressions table<string, boolean>
---@field hashes table<string, boolean>

---@param index etude.MDSIndex
---@param shards integer
---@return etude.cli.ShardTotals
local function add_up(index, shards)
  ---@type etude.cli.ShardTotals
  local total = { bytes = 0, stored_bytes = 0, compressions = {}, hashes = {} }
  for number = 1, shards do
    local shard = index:shard(number)
    total.bytes = total.bytes + shard.bytes
    local is_stated = total.stored_bytes and shard.stored_bytes
    total.stored_bytes = is_stated and total.stored_bytes + shard.stored_bytes or nil
    total.compressions[shard.compression or "none"] = true
    for _, name in ipairs(shard.hashes[1] and shard.hashes or { "none" }) do
      total.hashes[name] = true
    end
  end
  return total
end

---@param index etude.MDSIndex
---@param found etude.MDSFacts
---@param total table
local function describe(index, found, total)
  local stored = total.stored_bytes ~= total.bytes and total.stored_bytes
  facts.print("kind", ("MDS data set, version %d"):format(found.version))
  facts.print("samples", units.count(found.samples))
  facts.print("shards", units.count(found.shards))
  facts.print(
    "size",
    units.bytes(total.bytes) .. (stored and ", stored in " .. units.bytes(stored) or "")
  )
  facts.print("compression", listed(total.compressions))
  facts.print("hashes", listed(total.hashes))
  local sums = room.measure({
    { index = index, facts = found, samples = found.samples } --[[@as any]],
  })
  local needed = sums[math.min(#sums, USUAL_SHARDS_AT_ONCE)] or 0
  facts.print("cache to shuffle", amounts.spell_bytes(needed))
  local classes = found.metadata and native.parse_checkpoint_json(found.metadata).classes
  if classes and require("etude.data.dataset").CLASSES.accept(classes) then
    facts.print("classes", ("%d: %s"):format(#classes, table.concat(classes, ", ")))
  end

  local seen = {}
  for _, schema in ipairs(found.schemas) do
    for _, column in ipairs(schema) do
      local line = ("%s, %s%s"):format(
        column.name,
        column.encoding,
        column.encoding == "pkl" and " (a pickle, which Etude does not read)" or ""
      )
      if not seen[line] then
        facts.print("column", line)
      end
      seen[line] = true
    end
  end
end

---@param index etude.MDSIndex
---@param shards integer
---@param bytes integer
---@return string[] faults
local function verify(index, shards, bytes)
  local meter <close> = progress("the shards", bytes, "verifying")
  local faults, done = {}, 0
  for number = 1, shards do
    local fault = index:verify(number)
    faults[#faults + 1] = fault and facts.shown(fault)
    done = done + index:shard(number).bytes
    if #faults == MOST_FAULTS then
      return { table.concat(faults, "\n") .. "\n(the rest was not verified)" }
    elseif meter then
      meter.update(done)
    end
  end
  return faults
end

---@param source string
---@param is_quick? boolean
return function(source, is_quick)
  local loaded, index = pcall(native.load_mds_index, Store(source)._native)
  if not loaded then
    failure.fail(facts.shown(index))
  end
  local found = index:facts()
  local total = add_up(index, found.shards)
  describe(index, found, total)
  if is_quick then
    return facts.print("verified", "the index alone")
  end
  io.stdout:flush()
  local faults = verify(index, found.shards, total.bytes)
  if faults[1] then
    failure.fail(table.concat(faults, "\n"))
  end
  facts.print(
    "verified",
    total.hashes.none and "sizes, offsets and cells; without a hash, other damage goes unseen"
      or "hashes, sizes, offsets and cells"
  )
end
