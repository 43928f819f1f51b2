-- Holds docs/limits.md and the cases together.
local dir = require("pl.dir")
local path = require("pl.path")
local suite = require("support.suite")

local UNITS = { [""] = 1, bytes = 1, MiB = 1 << 20, GiB = 1 << 30 }

local function amount_of(cell)
  local bound = cell:match("^under (.*)")
  if bound then
    return amount_of(bound) - 1
  elseif cell:find("^2%^%d+$") then
    return 1 << tonumber(cell:sub(3))
  end
  local digits, unit = cell:match("^([%d,]+) ?(%a*)$")
  assert(UNITS[unit or "?"], "no amount: " .. cell)
  return tonumber((digits:gsub(",", ""))) * UNITS[unit]
end

local function stated_limits()
  local sections, rows = {}, nil
  for line in io.lines(suite.root .. "/docs/limits.md") do
    local what, cell = line:match("^| (.-) | (.-) |")
    if line:find("^## ") then
      rows = {}
      sections[line:sub(4)] = rows
    elseif line:find("^|") and not line:find("^|%-") and what ~= "What" then
      table.insert(rows, { what, amount_of(assert(cell, line)) })
    end
  end
  return sections
end

local function tested_limits()
  local sections = {}
  for _, file in ipairs(dir.getfiles(suite.root .. "/tests/limits/cases", "*.lua")) do
    local area = path.basename(file):gsub("%.lua$", "")
    assert(
      path.isfile(("%s/tests/limits/%s_spec.lua"):format(suite.root, area)),
      area .. " has no spec"
    )
    local cases, rows = require("limits.cases." .. area), {}
    for _, case in ipairs(cases) do
      rows[#rows + 1] = case.limit and { case.what, case.limit }
    end
    sections[cases.heading] = rows
  end
  return sections
end

describe("the page of limits", function()
  it("is read as a person would", function()
    assert.are.equal(65536, amount_of("65,536 bytes"))
    assert.are.equal(1048576, amount_of("2^20"))
    assert.are.equal(4294967295, amount_of("under 4 GiB"))
  end)

  it("has a case for each row, with the same number, and a row for each case", function()
    assert.are.same(tested_limits(), stated_limits())
  end)
end)
