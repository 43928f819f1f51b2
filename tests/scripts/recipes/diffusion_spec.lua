local command = require("support.command")
local dir = require("pl.dir")
local suite = require("support.suite")
local utils = require("pl.utils")

local RECIPE = assert(utils.readfile(suite.root .. "/scripts/recipes/diffusion.lua"))

local FAIL_AT_THE_LAST_BATCH = [[
require("etude").callbacks.LRMonitor.after_forward = function(_, state)
  assert(state.timestamp.batch < 3, "the power is off")
end
]]

-- Eight images with the files' names and layout.
local function write_data(folder)
  local pixels = {}
  for index = 1, 8 * 28 * 28 do
    pixels[index] = string.char(index * 7 % 251)
  end
  for _, split in ipairs({ "train", "t10k" }) do
    local header = string.pack(">I4I4I4I4", 0x803, 8, 28, 28)
    folder:write(split .. "-images-idx3-ubyte", header .. table.concat(pixels))
    folder:write(
      split .. "-labels-idx1-ubyte",
      string.pack(">I4I4", 0x801, 8) .. "\0\1\2\3\4\5\6\9"
    )
  end
end

describe("the diffusion recipe", function()
  it("logs samples, and draws the same grid after a failure as without one", function()
    local folder <close> = command.temporary_folder()
    write_data(folder)
    local function run(name, prelude)
      local arguments =
        "data=. duration=4ba interval=2ba batch_size=2 width=4 sample_steps=2 rows=1"
      return command.run_source((prelude or "") .. RECIPE, {
        cwd = folder.path,
        arguments = utils.split(arguments .. " run_name=" .. name),
      })
    end

    local status, report, stderr = run("whole")
    assert.are.equal(0, status, stderr)
    assert.matches("^loss on test images: %d.%d+\nsamples: runs/whole/samples.png", report)
    local grid, log = folder:read("runs/whole/samples.png"), folder:read("runs/whole/log.txt")
    assert.are.same({ 10 * 30 + 2, 30 + 2, 25 }, { string.unpack(">I4I4", grid, 17) })
    assert.matches("lr-AdamW/group0", log, 1, true)
    assert.matches("trainer/device_train_microbatch_size: 1", log, 1, true)
    assert.is_true(#dir.getallfiles(folder.path .. "/runs/whole/wandb", "*.png") >= 10)

    assert.matches("the power is off", select(3, run("broken", FAIL_AT_THE_LAST_BATCH)))
    for _ = 1, 2 do -- the second time, the run is over already
      local _, stdout, errors = run("broken")
      assert.are.equal(report:gsub("whole", "broken"), stdout, errors)
      assert.is_true(grid == folder:read("runs/broken/samples.png"))
    end
  end)
end)
