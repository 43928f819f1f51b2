local command = require("support.command")
local suite = require("support.suite")

describe("the table recipe", function()
  local function run(folder, file, ...)
    local recipe, data =
      suite.root .. "/scripts/recipes/table.lua", suite.data .. "/tables/" .. file
    local status, stdout, stderr =
      command.run({ "run", recipe, "data=" .. data, "out=" .. folder.path .. "/model", ... })
    assert.are.equal(0, status, stderr)
    return stdout
  end

  suite.it_with_peers("tells the species of held-out penguins", function()
    local folder <close> = command.temporary_folder()
    for seed = 0, 2 do
      local stdout = run(folder, "penguins.csv", "target=species", "split_seed=" .. seed)
      assert.is_true(tonumber(stdout:match("accuracy (%S+)")) >= 0.95, stdout)
    end
  end)

  suite.it_with_peers("grades wine better than the mean grade does", function()
    local folder <close> = command.temporary_folder()
    local stdout = run(folder, "winequality-white.csv", "target=quality")
    -- The grades' standard deviation is 0.886.
    local error = tonumber(stdout:match("root mean squared error (%S+)"))
    assert.is_true(error > 0.5 and error < 0.78, stdout)
  end)
end)
