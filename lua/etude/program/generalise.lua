---Makes one program for all sizes out of traces at a few.
---
---Lua code sees sizes as plain numbers, so no formula can be followed through it. Instead each number
---that differs between the traces is fitted by a + b B + c T + d B T, and one more trace tests the fit.
local errors = require("etude.errors")

---@class etude.Probe: etude.TracedPass
---@field batch integer
---@field length integer 0 if it is fixed.

---Where a value may hold formulas.
local MAY_VARY = { shape = true, arguments = true }

---@param probes etude.Probe[] At (B, T), (B + 1, T), then if the length varies (B, U), (B + 1, U).
---@param seen number[] What each of them had.
---@return etude.Formula?
local function fit(probes, seen)
  local batch, length = probes[1].batch, probes[1].length
  local by_batch, by_length, both = seen[2] - seen[1], 0, 0
  if length > 0 then
    local span = probes[3].length - length
    both = (seen[4] - seen[3] - by_batch) / span
    by_length = (seen[3] - seen[1]) / span - both * batch
    by_batch = by_batch - both * length
  end
  local rest = seen[1] - by_batch * batch - by_length * length - both * batch * length

  local last = probes[#probes]
  local expected = rest + (by_batch + both * last.length) * last.batch + by_length * last.length
  local formula = {}
  for name, factor in pairs({ batch = by_batch, length = by_length, both = both }) do
    if expected ~= seen[#probes] or not math.tointeger(factor) then
      return nil
    end
    formula[name] = factor ~= 0 and math.tointeger(factor) or nil
  end
  if math.type(seen[1]) == "float" then
    formula.real = rest + 0.0
  elseif rest ~= 0 then
    formula.plus = math.tointeger(rest)
  end
  return formula
end

---@param values table[]
---@param key any
---@return any[]
local function field_of_each(values, key)
  local fields = {}
  for index, value in ipairs(values) do
    fields[index] = value[key]
  end
  return fields
end

---@param probes etude.Probe[]
---@param seen any[] The same part of each probe's description.
---@param may_vary boolean
---@return any merged Nil if they do not follow one rule.
local function merge(probes, seen, may_vary)
  local first, all_equal = seen[1], true
  for index = 2, #probes do
    local other = seen[index]
    if type(other) ~= type(first) or type(first) == "table" and #other ~= #first then
      return nil
    end
    all_equal = all_equal and other == first
  end
  if all_equal then
    return first
  elseif type(first) ~= "table" then
    return may_vary and type(first) == "number" and fit(probes, seen) or nil
  end

  local merged = {}
  for _, one in ipairs(seen) do
    for key in pairs(one) do
      if merged[key] == nil then
        merged[key] = merge(probes, field_of_each(seen, key), may_vary or MAY_VARY[key] or false)
      end
      if merged[key] == nil then
        return nil
      end
    end
  end
  return merged
end

---@param probes etude.Probe[]
---@param what string
local function refuse(probes, what)
  errors.fail(
    "the model cannot be traced: %s with the %s, and not by sums and products alone",
    what,
    probes[1].length > 0 and "batch size or the length" or "batch size"
  )
end

---Weights are the same tensors in each trace, but a forward pass may make others from Lua's numbers.
---@param probes etude.Probe[]
local function check_constants(probes)
  for name, first in pairs(probes[1].constants) do
    for index = 2, name:find("^constant%.%d+$") and #probes or 0 do
      local other = probes[index].constants[name]
      local same = other and other:describe() == first:describe()
      if not (same and (other:eq(first) | other:isnan()):all():item()) then
        refuse(probes, ("a %s made by etude.tensor changes"):format(first:describe()))
      end
    end
  end
end

---@param probes etude.Probe[]
---@return etude.ProgramDescription
return function(probes)
  check_constants(probes)
  local descriptions = field_of_each(probes, "description")
  local merged = merge(probes, descriptions, false)
  if merged then
    return merged
  end

  local lists = field_of_each(descriptions, "instructions")
  for index, instruction in ipairs(lists[1]) do
    if not merge(probes, field_of_each(lists, index), false) then
      refuse(probes, ("its operator %d, %s, changes"):format(index, instruction.op))
    end
  end
  return refuse(probes, "its operators change") --[[@as any]]
end
