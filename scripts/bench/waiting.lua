---etude run waiting.lua SECONDS RECIPE [ARG...]: the share of training that waits for batches.
---It ends the recipe after so many seconds of training, or when its last fit does.
local defaults = require("etude.trainer.defaults")
local etude = require("etude")

local seconds, recipe = assert(tonumber(arg[1])), arg[2]
local trained, waited, asked = 0.0, 0.0, 0.0

local function report()
  print(
    ("%s waits for data %.1f%% of the time"):format(
      recipe:match("([^/]*)%.lua$"),
      100 * waited / trained
    )
  )
end

local stopwatch = {}

function stopwatch.before_dataloader()
  asked = etude.now()
end

function stopwatch.after_dataloader()
  waited = waited + etude.now() - asked
end

function stopwatch.batch_end()
  trained = trained + etude.now() - asked
  if trained >= seconds then
    report()
    os.exit(0)
  end
end

---@param options table
function defaults.trial(options)
  table.insert(options.callbacks, 1, stopwatch)
  options.progress_bar = false
end

package.path = recipe:match("^(.*/)") .. "?.lua;" .. package.path
arg = table.move(arg, 2, #arg, 0, {}) -- luacheck: ignore 121
assert(loadfile(recipe))(table.unpack(arg))
report()
