-- Runs each ```lua block of the manual on its own. One fenced as ```lua fragment is only compiled.
local command = require("support.command")
local dir = require("pl.dir")
local path = require("pl.path")
local suite = require("support.suite")
local utils = require("pl.utils")

local function lua_blocks(markdown)
  local blocks, open, number = {}, nil, 0
  for line in (markdown .. "\n"):gmatch("(.-)\r?\n") do
    number = number + 1
    local fence, label = line:match("^%s*(```+)%s*([^`]-)%s*$")
    if fence and not open then
      open = { fence = fence, label = label, line = number, source = "" }
    elseif fence and label == "" and #fence >= #open.fence then
      blocks[#blocks + 1] = open.label:lower():find("^lua%f[%W]") and open or nil
      open = nil
    elseif open then
      open.source = open.source .. line .. "\n"
    end
  end
  assert(not open, "a code block is never closed")
  return blocks
end

local function pages()
  local found = dir.getallfiles(suite.root .. "/docs", "*.md")
  table.sort(found)
  table.insert(found, 1, suite.root .. "/README.md")
  return found
end

describe("the reader of code blocks", function()
  it("finds Lua, indented or not, and nothing else", function()
    local blocks =
      lua_blocks("```sh\nls\n```\n```lua\na()\n```\n- x\n  ```lua fragment\n  b()\n  ```")
    assert.are.same({
      { fence = "```", label = "lua", line = 4, source = "a()\n" },
      { fence = "```", label = "lua fragment", line = 8, source = "  b()\n" },
    }, blocks)
  end)
end)

for _, page in ipairs(pages()) do
  describe(path.relpath(page, suite.root), function()
    for _, block in ipairs(lua_blocks(assert(utils.readfile(page)))) do
      -- With this padding, an error names the line of the page.
      local source = ("\n"):rep(block.line) .. block.source

      if block.label == "lua fragment" then
        it("compiles at line " .. block.line, function()
          assert(load(source, "@" .. page))
        end)
      else
        it("runs at line " .. block.line, function()
          assert.are.equal("lua", block.label)
          local status, _, stderr = command.run_source(source)
          assert.are.equal(0, status, stderr)
        end)
      end
    end
  end)
end
