-- What the specs of the image recipes share. Each runs in a temporary folder.
local assert = require("luassert")
local command = require("support.command")
local dir = require("pl.dir")
local etude = require("etude")
local suite = require("support.suite")
local utils = require("pl.utils")

local recipes = { it = suite.it_with_images }
recipes.it_on_real_data = suite.it_long_with_peers
recipes.TIMEOUT = 3600

-- A prelude for `attempt`, which ends the run in the batch after that many.
function recipes.power_cut_after(batches)
  return ([[
    require("parts.same_data").after_forward = function(_, state)
      assert(state.timestamp.batch < %d, "the power is off")
    end
  ]]):format(batches)
end

-- The arguments are separated by spaces. A prelude is Lua that runs before the recipe.
function recipes.attempt(folder, name, arguments, prelude)
  local recipe = ("%s/scripts/recipes/%s.lua"):format(suite.root, name)
  if prelude then
    local search = ("package.path = %q\n"):format(suite.root .. "/scripts/recipes/?.lua")
    recipe = folder:write("changed.lua", ("%s%s dofile(%q)"):format(search, prelude, recipe))
  end
  local words = { "run", recipe, table.unpack(utils.split(arguments)) }
  return command.run(words, { cwd = folder.path, timeout = recipes.TIMEOUT })
end

-- Returns the report of a run that must succeed without a warning.
function recipes.run(folder, name, arguments)
  local status, stdout, stderr = recipes.attempt(folder, name, arguments)
  assert.are.equal(0, status, stderr)
  assert.is_nil(stderr:find("warning"), stderr)
  return stdout
end

function recipes.assert_refuses(folder, name, arguments, message)
  local status, _, stderr = recipes.attempt(folder, name, arguments)
  assert.are_not.equal(0, status)
  assert.matches(message, stderr, 1, true)
end

function recipes.unpack(folder, archive)
  local words = { "tar", "-xzf", suite.data .. "/" .. archive, "-C", folder.path }
  assert.are.equal(0, (command.execute(words)))
end

function recipes.write_image(folder, name, image)
  local path = folder.path .. "/" .. name
  assert(dir.makepath(path:match("^(.*)/")))
  etude.save_image(image, path)
end

-- Writes noisy squares in which the channel of that number, from 1, is bright.
function recipes.write_class(folder, name, channel, count)
  for number = 1, count do
    local image = etude.rand({ 3, 20, 24 }) * 0.3
    image[channel]:add_(0.6)
    recipes.write_image(folder, ("%s/%d-%d.png"):format(name, channel, number), image)
  end
end

-- Returns the rows of `etude predict`, without the header.
function recipes.predict(folder, ...)
  local status, stdout, stderr = command.run(
    { "predict", ... },
    { cwd = folder.path, timeout = recipes.TIMEOUT }
  )
  assert.are.equal(0, status, stderr)
  return { table.unpack(utils.split(stdout, "\n"), 2) }
end

-- Returns the report's accuracy, having checked that `etude predict` gives the same.
function recipes.reproduced_accuracy(folder, report, images)
  local rows, right = recipes.predict(folder, report:match("\nmodel: (%S+)"), images), 0
  for _, row in ipairs(rows) do
    local truth, guess = row:match("([^/]+)/[^/,]+,([^,]+),")
    right = right + (truth == guess and 1 or 0)
  end
  local accuracy = report:match("\naccuracy (%S+)")
  assert.are.equal(accuracy, ("%.4f"):format(right / #rows))
  return tonumber(accuracy)
end

return recipes
