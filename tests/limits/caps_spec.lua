local capped = require("limits.support.capped")
local command = require("support.command")
local suite = require("support.suite")

local function run(source, options)
  local folder <close> = command.temporary_folder()
  return capped({ suite.command, "run", folder:write("recipe.lua", source) }, options)
end

describe("a capped process", function()
  it("cannot take much memory", function()
    local status, _, complaints = run(
      [[
      local piece, kept = ("a"):rep(1 << 20), {}
      for number = 1, 2048 do kept[number] = piece .. number end
      ]],
      { mib = 128 }
    )
    assert.are_not.equal(0, status)
    assert.matches(suite.sanitized and "hard rss limit" or "not enough memory", complaints)
  end)

  suite.it_long("cannot take much time", function()
    assert.is_true(run("repeat until false", { seconds = 1 }) > 128)
  end)
end)
