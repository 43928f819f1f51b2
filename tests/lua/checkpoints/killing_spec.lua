local command = require("support.command")
local killing = require("support.killing")
local small_run = require("support.small_run")
local suite = require("support.suite")

-- It spends most of its time saving.
local RECIPE = [[
  local ballast = { name = "Ballast", weight = etude.zeros({ 100000 }), batch_end = function() end }
  local trainer = small_run.trainer(arg[1] .. "/checkpoints", {
    max_duration = "150ba",
    eval_dataloader = small_run.loader(),
    eval_interval = "0.1dur",
    grad_accum = 2,
    callbacks = ballast,
    save_interval = "1ba",
    save_num_checkpoints_to_keep = 2,
    autoresume = true,
  })
  trainer:fit()
  etude.save(trainer.state.model:state_dict(), arg[1] .. "/final.safetensors")
]]

local function check_survives(scratch, recipe, kills, least_in_saves)
  local unbroken, broken = scratch.path .. "/unbroken", scratch.path .. "/broken"
  local whole = killing.run_to_the_end({ "run", recipe, unbroken })
  local start_up = killing.run_to_the_end({ "run", recipe, unbroken })
  local expected = scratch:read("unbroken/final.safetensors")

  math.randomseed(kills)
  local landed, in_saves = 0, 0
  while landed < kills or in_saves < least_in_saves do
    assert.is_true(landed < 20 * kills, "hardly any kill lands in a save")
    local seconds = start_up * 0.8 + math.random() * 2 * math.max(whole - start_up, 0.1) / kills
    if killing.run_for(seconds, { "run", recipe, broken }) == killing.KILLED then
      local has_part = small_run.listing(broken .. "/checkpoints"):find("%d%.%d+%-%d+%.part")
      landed, in_saves = landed + 1, in_saves + (has_part and 1 or 0)
    else
      assert.is_true(expected == scratch:read("broken/final.safetensors"))
      command.execute({ "rm", "-r", broken })
    end
  end
  killing.run_to_the_end({ "run", recipe, broken })
  assert.is_true(expected == scratch:read("broken/final.safetensors"))
  assert.are.equal(
    small_run.listing(unbroken .. "/checkpoints"),
    small_run.listing(broken .. "/checkpoints")
  )

  -- As if killed between the last save and the recipe's last line.
  assert(os.remove(broken .. "/final.safetensors"))
  killing.run_to_the_end({ "run", recipe, broken })
  assert.is_true(expected == scratch:read("broken/final.safetensors"))
end

describe("a run that is killed at random moments", function()
  it("row 10: always finds a whole checkpoint, and ends as an unbroken run does", function()
    local scratch <close> = command.temporary_folder()
    check_survives(
      scratch,
      small_run.recipe(scratch, RECIPE),
      suite.long and 50 or 15,
      suite.long and 50 or 3
    )
  end)

  suite.it_long_with_peers("does so for acceptance/resumable.lua", function()
    local scratch <close> = command.temporary_folder()
    check_survives(scratch, suite.shared .. "/acceptance/resumable.lua", 30, 1)
  end)
end)
