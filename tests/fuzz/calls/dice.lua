-- Seeded choices. Not math.random, since the calls under test reseed that.
local dice = {}

local state = 0

function dice.seed(seed)
  state = seed
end

-- From 1 to `sides`, by SplitMix64.
function dice.roll(sides)
  state = state + 0x9E3779B97F4A7C15
  local bits = (state ~ state >> 30) * 0xBF58476D1CE4E5B9
  bits = (bits ~ bits >> 27) * 0x94D049BB133111EB
  return ((bits ~ bits >> 31) >> 1) % sides + 1
end

function dice.one_in(sides)
  return dice.roll(sides) == 1
end

function dice.pick(list)
  return list[dice.roll(math.max(1, #list))]
end

return dice
