local command = require("support.command")
local suite = require("support.suite")

describe("the acceptance program functional.lua", function()
  suite.it_with_peers("runs unchanged", function()
    local program = suite.shared .. "/acceptance/functional.lua"
    local status, stdout, stderr = command.run({ "run", program })
    assert.are.equal(0, status, stderr)
    assert.is_near(math.log(1000), tonumber(stdout), 1) -- an untrained model guesses evenly
  end)
end)
