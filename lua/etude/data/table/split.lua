---Divides rows in two, class by class.

---Takes each run of equal rows in turn, until its class has its share.
---@param rows integer[]
---@param labels any[] Of each row, or empty if there are no classes.
---@param fraction number The first part's share.
---@param order integer[] As `Grid:shuffle` gives them.
---@param ends integer[]
---@return integer[] first
---@return integer[] second
local function split(rows, labels, fraction, order, ends)
  local totals, in_first = {}, {}
  for index = 1, #rows do
    local label = labels[index] or 0
    totals[label], in_first[index] = (totals[label] or 0) + 1, false
  end

  local taken, start = {}, 1
  for _, last in ipairs(ends) do
    local count = taken[labels[order[start]] or 0]
    local share = fraction * totals[labels[order[start]] or 0]
    -- A class always gets its first run, since a model cannot learn one that it never sees.
    if not count or count + (last - start + 1) / 2 <= share then
      for place = start, last do
        local label = labels[order[place]] or 0
        in_first[order[place]], taken[label] = true, (taken[label] or 0) + 1
      end
    end
    start = last + 1
  end

  local first, second = {}, {}
  for index, row in ipairs(rows) do
    local part = in_first[index] and first or second
    part[#part + 1] = row
  end
  return first, second
end

return split
