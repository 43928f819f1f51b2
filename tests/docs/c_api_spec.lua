local suite = require("support.suite")
local utils = require("pl.utils")

it("the C reference names the functions that are exported, and no others", function()
  local page = assert(utils.readfile(suite.root .. "/docs/c-api.md"))
  local named = {}
  for first_cell in page:gmatch("\n|([^|]*)") do
    for name in first_cell:gmatch("`([%l%d_]+)`") do
      named[#named + 1] = name:gsub("^_", "etude_tensor_")
    end
  end
  local exported = assert(utils.readlines(suite.root .. "/tests/packaging/exported_symbols.txt"))
  table.sort(named)
  table.sort(exported)
  assert.are.same(exported, named)
end)
