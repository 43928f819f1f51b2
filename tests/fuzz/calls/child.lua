-- etude run --threads 1 child.lua FIRST LAST: plays those seeds, in an empty folder.
package.path = ("%s/../../?.lua;%s"):format(arg[0]:match("^(.*)/"), package.path)
local lfs = require("lfs")

local MOST_BATCHES = 30
local folder, first, last = lfs.currentdir(), tonumber(arg[1]), tonumber(arg[2])

local caller
require("fuzz.calls.sandbox").enter(folder, function(path)
  if caller and path ~= "" then
    caller.note("escape", ("'%s' after %s"):format(path, caller.last_name))
  end
end)
caller = require("fuzz.calls.caller")
local play_round = require("fuzz.calls.rounds")

-- A very long run is no misuse, so every Trainer gets a brake.
local defaults = require("etude.trainer.defaults")
defaults.progress_bar = false
function defaults.trial(options)
  local batches = 0
  local function count()
    batches = batches + 1
    assert(batches < MOST_BATCHES, "that is enough")
  end
  table.insert(options.callbacks, { batch_start = count, epoch_start = count })
end

for _, target in ipairs(require("fuzz.calls.api").functions) do
  caller.note("found", target.name)
end
caller.watch(coroutine.running())
for seed = first, last do
  caller.note("seed", tostring(seed))
  local own = ("%s/%d"):format(folder, seed)
  assert(lfs.mkdir(own) and lfs.chdir(own))
  play_round(seed)
end
