local command = require("support.command")
local suite = require("support.suite")
local utils = require("pl.utils")

local function program(name)
  return ("%s/acceptance/%s.lua"):format(suite.shared, name)
end

local function output_of(...)
  local status, stdout, stderr = command.run({ "run", ... })
  assert.are.equal(0, status, stderr)
  return stdout
end

-- Runs the program in arg[1], then prints every bit of its trainer's weights.
local WITH_WEIGHTS = [[
  local etude = require("etude")
  local Trainer, trainer = etude.Trainer, nil
  function etude.Trainer(options)
    trainer = Trainer(options)
    return trainer
  end
  dofile(arg[1])
  for _, parameter in ipairs(trainer.state.model:parameters()) do
    for _, value in ipairs(parameter:detach():reshape({ -1 }):totable()) do
      print(("%a"):format(value))
    end
  end
]]

describe("the acceptance programs", function()
  suite.it_with_peers("quickstart.lua reaches 0.75, with the same bits each time", function()
    local folder <close> = command.temporary_folder()
    local wrapper = folder:write("with_weights.lua", WITH_WEIGHTS)
    local first = output_of(wrapper, program("quickstart"))
    local second = output_of(wrapper, program("quickstart"))

    local accuracy = first:match("^[^\n]*")
    assert.is_true(tonumber(accuracy) >= 0.75, accuracy)
    assert.is_true(select(2, first:gsub("\n", "")) > 20000, "the weights are missing")
    assert.is_true(first == second, "the two runs differ")
  end)

  suite.it_with_peers("own_loop.lua runs unchanged", function()
    assert.is_number(tonumber(output_of(program("own_loop"))))
  end)

  suite.it_with_peers("custom_algorithm.lua runs unchanged", function()
    assert.is_number(tonumber(output_of(program("custom_algorithm"))))
  end)

  suite.it_if(suite.peers and suite.with_mpi, "needs --peers and MPI")("and on 2 ranks", function()
    local output = output_of("-n", 2, program("custom_algorithm"))
    assert.is_number(tonumber(output:match("%[rank 1%] (%S+)")))
  end)

  suite.it_with_peers("the quickstart recipe is quickstart.lua without its assert", function()
    local expected = assert(utils.readfile(program("quickstart"))):gsub("\nassert[^\n]*", "")
    assert.are.equal(expected, utils.readfile(suite.root .. "/scripts/recipes/quickstart.lua"))
  end)
end)
