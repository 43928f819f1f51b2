---A model's loss may be one tensor, a list, or a table by name.
local errors = require("etude.errors")
local native = require("etude.native")
local tables = require("etude.tables")

local functions = native.functions

local losses = {}

---@param loss any
---@param owner string
---@return etude.Tensor total The entry `total`, or else the sum of the entries' means.
---@return table<string, etude.Tensor>? parts
function losses.combine(loss, owner)
  if functions.is_tensor(loss) then
    return loss
  end
  if type(loss) ~= "table" or next(loss) == nil then
    errors.fail(
      "%s must give a tensor, or a table of them, but gave %s",
      owner,
      errors.describe(loss)
    )
  end

  local parts, sum = {}, nil
  for _, key in ipairs(tables.sorted_keys(loss)) do
    local part = loss[key]
    if not functions.is_tensor(part) then
      errors.fail("%s: the entry %s must be a tensor, but is %s", owner, key, errors.describe(part))
    end
    part = part:dim() == 0 and part or part:mean()
    parts[math.type(key) == "integer" and "loss" .. key - 1 or tostring(key)] = part
    sum = sum and sum + part or part
  end
  local total = parts.total or sum
  parts.total = nil
  return total, parts
end

---@class etude.LossParts
---@field sums table<string, etude.Tensor>
---@field counts table<string, etude.Tensor|integer>

---Adds a microbatch's parts, each by its own count, or else by the rows.
---@param tally etude.LossParts
---@param parts table<string, etude.Tensor>
---@param rows integer
function losses.add(tally, parts, rows)
  for _, name in ipairs(tables.sorted_keys(parts)) do
    local count = parts[name].count or rows
    tally.sums[name] = (tally.sums[name] or 0) + parts[name]:detach():float() * count
    tally.counts[name] = (tally.counts[name] or 0) + count
  end
end

---@param total etude.Tensor
---@param tally? etude.LossParts
---@param prefix string
---@return table<string, number>
function losses.read(total, tally, prefix)
  local values = { [prefix .. "total"] = total:item() }
  for name, sum in pairs(tally and tally.sums or {}) do
    local counted = assert(tally).counts[name] --[[@as any]]
    local count = type(counted) == "number" and counted or counted:item()
    values[prefix .. name] = count > 0 and sum:item() / count or 0
  end
  return values
end

return losses
