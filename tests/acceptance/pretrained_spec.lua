local command = require("support.command")
local suite = require("support.suite")

describe("the acceptance program pretrained.lua", function()
  suite.it_with_peers("runs unchanged", function()
    local photo = suite.data .. "/photos/imagenet/n02391049_zebra.JPEG"
    local status, stdout, stderr =
      command.run({ "run", suite.shared .. "/acceptance/pretrained.lua", photo })
    assert.are.equal(0, status, stderr)
    assert.matches(" the capital of the French Republic%. The\n", stdout) -- as Transformers goes on
    assert.matches("\n340\n$", stdout)
  end)
end)
