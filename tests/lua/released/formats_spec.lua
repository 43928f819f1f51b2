local command = require("support.command")
local etude = require("etude")
local released_run = require("lua.released.run")
local small_run = require("support.small_run")
local suite = require("support.suite")

local FOLDER = suite.root .. "/tests/lua/released/format_1"
local CHECKPOINT = FOLDER .. "/ep2-ba5-rank0.safetensors"

-- SGD with momentum by hand. The batches are {1, 2} and {3, 4} in turn.
local function weight_after(batches)
  local weight, velocity = 0, 0
  for batch = 1, batches do
    local mean_square = batch % 2 == 1 and (1 + 4) / 2 or (9 + 16) / 2
    velocity = 0.5 * velocity + 2 * mean_square * (weight - 2)
    weight = weight - 0.01 * velocity
  end
  return weight
end

describe("the released files of format 1", function()
  it("open with etude.load and etude inspect", function()
    assert.near(weight_after(5), etude.load(CHECKPOINT)["model/w"]:item(), 1e-6)
    local status, stdout = command.run({ "inspect", CHECKPOINT })
    assert.are.equal(0, status)
    assert.matches("checkpoint, format 1.*released.*epoch 2, batch 5", stdout)
  end)

  it("open with etude report", function()
    local status, page, stderr = command.run({ "report", FOLDER, "-o", "-" })
    assert.are.same({ 0, "" }, { status, stderr })
    assert.matches(">6<", page:match("<th>tally</th>(.-)</tr>"))
    assert.matches(">2<", page:match("<th>slope</th>(.-)</tr>"))
  end)

  it("resume, with the optimizer, the data, a callback and the log where they were", function()
    local scratch <close> = command.temporary_folder()
    assert.are.equal(0, (command.execute({ "cp", "-r", FOLDER .. "/.", scratch.path })))
    local warnings = small_run.warnings_of(function()
      local trainer <close>, tally = released_run(scratch.path, {})
      assert.are.same({ 5, 5 }, { trainer.state.timestamp.batch, tally.batches })
      local kinds = tally.kinds
      assert.are.same(
        { "\xFF\0", math.huge, { [7] = 0.5 }, { 1, 1 } },
        { kinds.bytes, kinds.top, kinds.sparse, kinds.tensor:totable() }
      )
      trainer:fit()
      assert.near(weight_after(8), trainer.state.model.w:item(), 1e-6)
    end)
    assert.are.equal("", warnings)

    local tallies = {}
    for tally in scratch:read("metrics.jsonl"):gmatch('"tally":(%d+)') do
      tallies[#tallies + 1] = tonumber(tally)
    end
    assert.are.same({ 1, 2, 3, 4, 5, 6, 7, 8 }, tallies)
  end)
end)
