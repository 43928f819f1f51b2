---Which runs a comparison needs, and in what order.
local class = require("etude.class")
local tables = require("etude.tables")

---@class etude.cli.Job
---@field variant etude.cli.Variant
---@field length number
---@field seed integer
---@field result? etude.cli.Result
---@field problem? string Why it failed.

---@class etude.cli.Plan: etude.Object
---@field variants etude.cli.Variant[] The baseline, the recipes, and then their ablations.
---@field seeds integer How many, counting from seed 0.
---@field jobs table<etude.cli.Variant, etude.cli.Job[][]> By the seed plus 1, then by length.
---@overload fun(variants: etude.cli.Variant[], seeds: integer): etude.cli.Plan
local Plan = class.new("Plan")

---@param variants etude.cli.Variant[]
---@param seeds integer
function Plan:init(variants, seeds)
  self.variants, self.seeds, self.jobs, self.ablated = {}, seeds, {}, {}
  for _, variant in ipairs(variants) do
    self:add(variant)
  end
end

---@param variant etude.cli.Variant
function Plan:add(variant)
  table.insert(self.variants, variant)
  self.jobs[variant] = {}
  for round = 1, self.seeds do
    local jobs = {}
    for index, length in ipairs(variant.lengths) do
      jobs[index] = { variant = variant, length = length, seed = round - 1 }
    end
    self.jobs[variant][round] = jobs
  end
end

---Adds the recipe without each of its algorithms, which only a run of it can tell.
---@param variant etude.cli.Variant
---@param algorithms string[]
function Plan:ablate(variant, algorithms)
  if variant == self.variants[1] or variant.whole or self.ablated[variant] then
    return
  end
  self.ablated[variant] = true
  for _, algorithm in ipairs(algorithms) do
    local name = ("%s without %s"):format(variant.name, algorithm)
    self:add(tables.merge(variant, { name = name, without = algorithm, whole = variant }))
  end
end

---@param variant etude.cli.Variant
---@return etude.cli.Job[]
function Plan:jobs_of(variant)
  local all = {}
  for _, jobs in ipairs(self.jobs[variant]) do
    table.move(jobs, 1, #jobs, #all + 1, all)
  end
  return all
end

---A round has one seed, and the variants take turns in it from their shortest lengths up. Every
---other round goes backwards, so that a machine whose speed drifts favours nobody.
---@return etude.cli.Job[]
function Plan:in_order()
  local most_lengths, ordered = 0, {}
  for _, variant in ipairs(self.variants) do
    most_lengths = math.max(most_lengths, #variant.lengths)
  end
  for round = 1, self.seeds do
    local start = #ordered + 1
    for index = 1, most_lengths do
      for _, variant in ipairs(self.variants) do
        local job = self.jobs[variant][round][index]
        if job then
          table.insert(ordered, round % 2 == 0 and start or #ordered + 1, job)
        end
      end
    end
  end
  return ordered
end

return Plan
