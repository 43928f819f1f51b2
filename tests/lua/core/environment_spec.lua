local command = require("support.command")
local names = require("etude.checkpoints.names")
local path = require("pl.path")

local RECIPE = [[
  local etude = require("etude")
  local rows = etude.data.tensors({ input = etude.ones({ 2, 1 }), target = etude.ones({ 2, 1 }) })
  local wandb = etude.loggers.WandB()
  local trainer <close> = etude.Trainer({
    model = etude.Regressor(etude.nn.Linear(1, 1)),
    train_dataloader = etude.data.Loader(rows, { batch_size = 2 }),
    max_duration = "1ba",
    loggers = wandb,
  })
  trainer:fit()
  io.write(wandb.run_dir)
]]

describe("an empty", function()
  it("variable counts as unset", function()
    local folder <close> = command.temporary_folder()
    local status, run_dir, stderr =
      command.run_source(RECIPE, { cwd = folder.path, env = { RUN_NAME = "", WANDB_DIR = "" } })
    assert.are.equal(0, status, stderr)
    assert.matches("^%./wandb/offline%-run%-run%-%d+%-%d+$", run_dir)
    assert.is_true(path.isfile(folder.path .. "/" .. run_dir .. "/run-etude.wandb"))
  end)

  it("run name leads to no other folder, as dots and slashes do not", function()
    for name, folder in pairs({ [""] = "_", ["."] = "_", [".."] = "_", ["/a"] = "_a" }) do
      assert.are.equal(folder .. "/saved", names.fill("{run_name}/saved", names.of_run(name)))
    end
  end)
end)
