---What the data sets of text share: rows of a token file, their batches, and their split.
local Tokenizer = require("etude.tokenizer")
local cache = require("etude.data.text.cache")
local class = require("etude.class")
local datasets = require("etude.data.dataset")
local errors = require("etude.errors")
local native = require("etude.native")
local option = require("etude.option")
local tables = require("etude.tables")

local token_rows = {}

local SPLIT_OPTIONS = { seed = option.integer({ default = 0, doc = "Chooses the documents." }) }

-- A cut moves to the edge of a document if that changes the smaller part by no more than this share.
local CUT_TOLERANCE = 0.25

token_rows.MAX_LENGTH = 1 << 24

---@type etude.Schema
token_rows.OPTIONS = {
  tokenizer = option.custom("an etude.Tokenizer", function(value)
    return class.is_instance(value, Tokenizer) and value or nil
  end, { required = true, doc = "Makes the ids." }),
  group_by_length = option.boolean({ default = false, doc = "Batch rows of like length." }),
  cache = option.string({ doc = "The folder for token files." }),
}

---@class etude.TokenRows: etude.Dataset
---@field tokenizer etude.Tokenizer As given.
---@field fingerprint string Stands for its tokens and the shape of its rows.
---@field _file etude.TokenFile
---@field _plan etude.RowPlan
---@field _source etude.Source
local TokenRows = { map = datasets.map }

---@param changes? table Of the plan.
function TokenRows:_use(changes)
  local plan = tables.merge(self._plan, changes or {})
  self._plan, self._source = plan, self._file:rows(self.tokenizer, plan)
  self.fingerprint = cache.digest({
    contents = self._file:facts().contents_hash,
    tokenizer = self.tokenizer:digest(),
    plan = plan,
  })
end

---@return integer
function TokenRows:__len()
  return #self._source
end

---@param index integer
---@return table<string, any>
function TokenRows:get(index)
  return self._source:get(datasets.check_index(index, #self._source))
end

---@param cursor etude.Cursor
---@param loader etude.Loader
---@return function next_batch
---@return nil
---@return etude.Prefetcher closing
function TokenRows:_batches(cursor, loader)
  local source, full = self._source, self._plan.length
  local prefetcher = source:prefetch(cursor, loader.num_workers, loader.timeout)
  local function next_batch()
    local batch, length = prefetcher:next(), native.next_batch_length(source, cursor)
    if not length or length == full then
      return batch
    end
    for name, field in pairs(assert(batch)) do
      if field:dim() == 2 and field:size(2) == full then
        local whole <close> = field
        local used <close> = whole:narrow(2, 1, length)
        batch[name] = used:clone()
      end
    end
    return batch
  end
  return next_batch, nil, prefetcher
end

---@param file etude.TokenFile
---@param plan etude.RowPlan
---@param taken integer
---@return integer
local function nearest_document_edge(file, plan, taken)
  local position = plan.first + taken
  local start, next_start = file:document_round(position)
  local move = position - start <= next_start - position and start - position
    or next_start - position
  local is_near = math.abs(move) <= CUT_TOLERANCE * math.min(taken, plan.count - taken)
  return is_near and taken + move or taken
end

---Packed text is cut in two, and documents that have a row each are drawn at random.
---@param fraction number The first part's share.
---@param given? { seed?: integer }
---@return any first
---@return any second
function TokenRows:split(fraction, given)
  option.check("split", "the fraction", datasets.FRACTION, fraction)
  local plan, seed = self._plan, option.resolve("split", SPLIT_OPTIONS, given).seed
  local taken, least = math.floor(plan.count * fraction + 0.5), plan.pack and 2 or 1
  if math.min(taken, plan.count - taken) < least then
    local unit = plan.pack and "tokens" or "documents"
    errors.fail("split: %d %s are too few for a fraction of %s", plan.count, unit, fraction)
  end
  taken = plan.pack and nearest_document_edge(self._file, plan, taken) or taken

  local function part(first, count)
    local copy = setmetatable(tables.merge(self), getmetatable(self))
    local scatter = not plan.pack and (plan.scatter or seed) or nil
    copy:_use({ first = first, count = count, scatter = scatter })
    return copy
  end
  return part(plan.first, taken), part(plan.first + taken, plan.count - taken)
end

---The methods are copied, since the loader does not look for `_batches` in a parent.
---@param name string
---@return any
function token_rows.class(name)
  local defined = class.new(name)
  for key, method in pairs(TokenRows) do
    defined[key] = method
  end
  return defined
end

return token_rows
