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
      command.run_source(RECIPE, { cwd = folder.path, env = { RUN_NAME = "a", WANDB_DIR = "" } })
    assert.are.equal(0, status, stderr)
    assert.matches("^%./wandb/offline%-run%-a$", run_dir)
    assert.is_true(path.isfile(folder.path .. "/" .. run_dir .. "/run-etude.wandb"))
  end)

  it("run name leads to no other folder, as dots and slashes do not", function()
    for name, folder in pairs({ [""] = "_", ["."] = "_", [".."] = "_", ["/a"] = "_a" }) do
      assert.are.equal(folder .. "/saved", names.fill("{run_name}/saved", names.of_run(name)))
    end
  end)

  it("run name keeps the paths that do not start with it", function()
    assert.are.equal(
      "runs//a-.txt",
      names.fill("runs/{run_name}/a-{run_name}.txt", names.of_run(""))
    )
  end)

  it("folder counts as unset, and not as the root of the disk", function()
    local folder <close> = command.temporary_folder()
    local recipe = RECIPE:gsub("WandB%(%)", "WandB({ init_kwargs = { dir = '' } })")
      .. [[
        local tokenizer = etude.Tokenizer.bytes()
        etude.data.Text("rhyme.txt", { tokenizer = tokenizer, length = 4, cache = "" })
        assert(select(2, pcall(etude.data.cifar10, "test", "")):find("needs a folder"))
      ]]
    folder:write("rhyme.txt", "Row, row, row your boat")
    local env = { RUN_NAME = "a", XDG_CACHE_HOME = folder.path }
    local status, run_dir, stderr = command.run_source(recipe, { cwd = folder.path, env = env })
    assert.are.same({ 0, "./wandb/offline-run-a" }, { status, run_dir }, stderr)
    assert.is_true(path.isdir(folder.path .. "/etude/tokens"))
  end)
end)
