---Divides rows in two, class by class.

---Rows of the same hash go to one side, and the hashes decide which.
---@param rows integer[]
---@param hashes integer[]
---@param labels any[] Of each row, or empty if there are no classes.
---@param fraction number The first part's share.
---@return integer[] first
---@return integer[] second
local function split(rows, hashes, labels, fraction)
  local sizes, label_of, order, totals = {}, {}, {}, {}
  for index, hash in ipairs(hashes) do
    if not sizes[hash] then
      order[#order + 1], label_of[hash] = hash, labels[index]
    end
    local label = label_of[hash] or 0
    sizes[hash], totals[label] = (sizes[hash] or 0) + 1, (totals[label] or 0) + 1
  end
  table.sort(order)

  -- Each class has a row in the first part, since a model cannot learn one that it never sees.
  local taken, in_first = {}, {}
  for _, hash in ipairs(order) do
    local label = label_of[hash] or 0
    local count = taken[label]
    if not count or count + sizes[hash] / 2 <= fraction * totals[label] then
      in_first[hash], taken[label] = true, (count or 0) + sizes[hash]
    end
  end

  local first, second = {}, {}
  for index, row in ipairs(rows) do
    local part = in_first[hashes[index]] and first or second
    part[#part + 1] = row
  end
  return first, second
end

return split
