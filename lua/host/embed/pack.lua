---Packs texts by Re-Pair (Larsson and Moffat, 1999): the commonest pair of neighbouring symbols
---becomes a new symbol, again and again. The texts share the pairs, yet each unpacks on its own, with
---no library and no memory but a line's worth. embedded.h has the format.

local BYTES, SYMBOLS, LONGEST_PHRASE = 256, 1 << 16, 256

---A pair takes the room of two symbols, and each use of it saves one.
local FEWEST_USES = 3

---@class etude.embed.Candidate
---@field left integer
---@field right integer
---@field places integer[] Where `left` stood before `right`. Other pairs may have taken some since.

---All texts as linked lists, in which 0 is no place.
---@class etude.embed.Packer
---@field symbols (integer|false)[]
---@field after integer[]
---@field before integer[]
---@field lengths table<integer, integer> How many bytes each symbol stands for.
---@field by_uses table<integer, etude.embed.Candidate[]>
local Packer = {}
Packer.__index = Packer

---@param text string
---@return integer first
function Packer:append(text)
  local base = #self.symbols
  for index = 1, #text do
    local place = base + index
    self.symbols[place] = text:byte(index)
    self.before[place] = index > 1 and place - 1 or 0
    self.after[place] = index < #text and place + 1 or 0
  end
  return #text > 0 and base + 1 or 0
end

---@param candidate etude.embed.Candidate
function Packer:enqueue(candidate)
  local uses = #candidate.places
  local length = self.lengths[candidate.left] + self.lengths[candidate.right]
  if uses >= FEWEST_USES and length <= LONGEST_PHRASE then
    self.by_uses[uses] = self.by_uses[uses] or {}
    table.insert(self.by_uses[uses], candidate)
  end
end

---Makes candidates of the pairs that start at these places.
---@param places integer[]
function Packer:survey(places)
  local symbols, after = self.symbols, self.after
  local by_pair, found = {}, {}
  for _, place in ipairs(places) do
    local left, right = symbols[place], symbols[after[place]]
    if left and right then
      local key = left * SYMBOLS + right
      local candidate = by_pair[key]
      if not candidate then
        candidate = { left = left, right = right, places = {} }
        by_pair[key], found[#found + 1] = candidate, candidate
      end
      candidate.places[#candidate.places + 1] = place
    end
  end
  for _, candidate in ipairs(found) do
    self:enqueue(candidate)
  end
end

---Forgets the places that have been taken, and those that overlap, as in "aaa".
---@param candidate etude.embed.Candidate
function Packer:refresh(candidate)
  local symbols, after = self.symbols, self.after
  local left, right = candidate.left, candidate.right
  local free, taken = {}, 0
  for _, place in ipairs(candidate.places) do
    if place ~= taken and symbols[place] == left and symbols[after[place]] == right then
      free[#free + 1], taken = place, after[place]
    end
  end
  candidate.places = free
end

---@param candidate etude.embed.Candidate
---@param symbol integer
function Packer:replace(candidate, symbol)
  local symbols, after, before = self.symbols, self.after, self.before
  local changed = {}
  for _, place in ipairs(candidate.places) do
    local second = after[place]
    symbols[place], symbols[second] = symbol, false
    after[place], before[after[second]] = after[second], place
    if before[place] ~= 0 and before[place] ~= changed[#changed] then
      changed[#changed + 1] = before[place]
    end
    changed[#changed + 1] = place
  end
  self.lengths[symbol] = self.lengths[candidate.left] + self.lengths[candidate.right]
  self:survey(changed)
end

---No new pair is commoner than the one that made it, so one pass from the top is enough.
---@return etude.embed.Candidate[] chosen
function Packer:replace_all()
  local chosen = {}
  for uses = #self.symbols, FEWEST_USES, -1 do
    local queue = self.by_uses[uses]
    while queue and #queue > 0 and BYTES + #chosen < SYMBOLS do
      local candidate = table.remove(queue)
      self:refresh(candidate)
      if #candidate.places < uses then
        self:enqueue(candidate)
      else
        self:replace(candidate, BYTES + #chosen)
        chosen[#chosen + 1] = candidate
      end
    end
  end
  return chosen
end

---@param place integer
---@return integer[]
function Packer:symbols_from(place)
  local symbols = {}
  while place ~= 0 do
    symbols[#symbols + 1] = self.symbols[place]
    place = self.after[place]
  end
  return symbols
end

---@param texts string[]
---@return integer[][] packed The symbols of each text.
---@return { left: integer, right: integer }[] pairs What the symbols from 256 on stand for.
return function(texts)
  local packer =
    setmetatable({ symbols = {}, after = {}, before = {}, lengths = {}, by_uses = {} }, Packer)
  for byte = 0, BYTES - 1 do
    packer.lengths[byte] = 1
  end

  local firsts, everywhere = {}, {}
  for index, text in ipairs(texts) do
    firsts[index] = packer:append(text)
  end
  for place = 1, #packer.symbols do
    everywhere[place] = place
  end
  packer:survey(everywhere)

  local chosen, packed = packer:replace_all(), {}
  for index, first in ipairs(firsts) do
    packed[index] = packer:symbols_from(first)
  end
  return packed, chosen
end
