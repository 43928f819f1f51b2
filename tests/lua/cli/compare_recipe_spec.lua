local command = require("support.command")
local comparison = require("support.comparison")
local dir = require("pl.dir")
local utils = require("pl.utils")

local HALF = "--seeds 1 --lengths 0.5"

local function users_files(project)
  local contents = {}
  for _, path in ipairs(dir.getallfiles(project.folder.path)) do
    if not path:find("/comparison/") and not path:find("/started$") then
      contents[path] = utils.readfile(path, true)
    end
  end
  return contents
end

local function failure_of(project)
  local status, _, stderr = project:compare(HALF)
  assert.are.equal(1, status)
  return stderr
end

describe("a recipe under etude compare", function()
  it("trains as under etude run with that seed and ratio", function()
    local project <close> = comparison.project(
      [[
      options.schedulers = etude.schedulers.CosineAnnealing()
      options.scale_schedule_ratio = tonumber(arg[2] or 2)
    ]],
      'print(("%.17g"):format(trainer.state.eval_metrics.eval.cross_entropy))'
    )
    project:table("--seeds 2 --lengths 0.25")
    local _, stdout = command.run(
      { "run", "--seed", "1", "train.lua", "", "0.5" },
      { cwd = project.folder.path }
    )
    assert.are.equal(tonumber(stdout), tonumber(project:column("eval/cross_entropy")[2]))
  end)

  it("neither continues nor touches the user's run, and reads back what it wrote", function()
    local project <close> = comparison.project(
      [[
      local notes <close> = assert(io.open("notes.txt", "w"))
      options.run_name, options.autoresume, options.save_folder = "real", true, "{run_name}/saved"
      options.loggers = { etude.loggers.JSONLines(), etude.loggers.InMemory() }
      options.save_interval = function() clock = clock + 1000 end
      table.insert(options.callbacks, etude.callbacks.ExportForInference({
        save_path = "exported",
        sample_input = { input = etude.randn({ 2, 4 }) },
      }))
      function made_up.fit_end() return io.open("tail-call.txt", "a") end
    ]],
      [[
      local batch = trainer.state.timestamp.batch
      assert(next(options.loggers[2].data))
      assert(notes:write(batch):flush())
      assert(os.rename("notes.txt", "./moved.txt") and not io.open("notes.txt"))
      assert(io.lines("moved.txt")() == tostring(batch))
      assert(os.remove("old.txt") and not io.open("old.txt"))

      etude.save({ batch = etude.tensor({ batch }) }, "out/batch.safetensors")
      assert(etude.load("out/batch.safetensors").batch:item() == batch)
      etude.save_model("model", options.model, { example = { input = etude.randn({ 2, 4 }) } })
      etude.load_model("model")
      etude.load_model("exported")
      local example = { input = etude.randn({ 2, 4 }) }
      etude.export("model.onnx", options.model, { format = "onnx", example = example })
      local path = "real/saved/latest-rank0.safetensors"
      local loaded = etude.Trainer({ model = options.model, load_path = path })
      assert(loaded.state.timestamp.batch == batch)
    ]]
    )
    project.folder:write("old.txt", "")
    local status, _, stderr = command.run({ "run", "train.lua" }, { cwd = project.folder.path })
    assert(status == 0, stderr)
    project.folder:write("old.txt", "mine")
    project.folder:write("notes.txt", "mine")
    assert(os.remove(project.folder.path .. "/tail-call.txt"))
    local before = users_files(project)

    project:table(HALF)
    assert.are.same({ "20", "20" }, project:column("steps"))
    assert.are.same({ "20", "10" }, project:column("seconds"))
    assert.are.same(before, users_files(project))
    assert.are.equal(2, #dir.getdirectories(project.folder.path .. "/comparison")) -- logs, results
  end)

  it("is measured on the weights that the last epoch's end leaves", function()
    local project <close> = comparison.project(
      [[
      options.max_duration, options.eval_interval = "4ep", "1ba"
      options.algorithms = { etude.algorithms.EMA({ half_life = "1ep" }) }
    ]],
      "trainer:eval()"
    )
    project:table(HALF)
    assert.are.same(project:column("eval#2/cross_entropy"), project:column("eval/cross_entropy"))
  end)

  it("is refused if it resumes by hand", function()
    local project <close> = comparison.project([[
      options.save_folder = "saved"
      local latest = "saved/latest-rank0.safetensors"
      options.load_path = io.open(latest) and latest
    ]])
    command.run({ "run", "train.lua" }, { cwd = project.folder.path })
    assert.matches("this run would go on from batch 40 of another", failure_of(project))
  end)

  it("gets different seeds though it sets its own", function()
    local project <close> = comparison.project([[
      etude.seed(7)
      options.seed = fast and 100 or nil
      table.insert(options.callbacks, {
        eval_end = function(_, state) state.eval_metrics.eval.seed = state.seed end,
      })
    ]])
    project:table("--seeds 2 --lengths 0.25")
    assert.are.same({ "7", "8", "100", "101" }, project:column("eval/seed"))
    assert.matches("add %-%-better", select(3, project:compare("--lengths 0.25 --metric seed")))
  end)

  it("has all its fits scaled and counted, and every final evaluation kept", function()
    local project <close> = comparison.project(
      [[
      options.max_duration, options.eval_interval = "20ba", 0
      options.eval_dataloader = { loader, etude.Evaluator({ label = "test", dataloader = loader }) }
    ]],
      [[
      trainer:fit({ duration = "5ba", scale_schedule_ratio = 4 })
      ACCURACY[20] = 0.51
      trainer:eval({ eval_dataloader = loader })
      os.exit(0)
    ]]
    )
    assert.matches(
      "Target: test/accuracy 0.69000",
      project:table(HALF .. " --metric test/accuracy")
    )
    assert.are.same({ "20", "20" }, project:column("steps"))
    assert.are.same({ "20", "10" }, project:column("seconds"))
    assert.are.near(0.69, tonumber(project:column("eval/accuracy")[1]), 1e-9)
    assert.are.near(0.5, tonumber(project:column("eval#2/accuracy")[1]), 1e-9)
  end)

  it("fails with the cause if it trains or evaluates nothing, or changes meanwhile", function()
    local idle <close> = comparison.project("if fast then return end options.eval_dataloader = nil")
    local stderr = failure_of(idle)
    assert.matches("evaluates nothing after its last fit", stderr)
    assert.matches("ran to its end without completing a fit", stderr)

    local edited <close> = comparison.project('os.execute("echo >> train.lua")')
    assert.matches("train.lua has changed since the comparison began", failure_of(edited))
  end)

  it("runs again once a file that it reads with dofile has changed", function()
    local project <close> = comparison.project([[
    dofile("settings.lua")
    local shared = os.tmpname() -- another program must find it under that name
    assert(assert(io.open(shared, "w")):write("text"):close())
    assert(os.execute("test -s " .. shared) and os.remove(shared))
  ]])
    for _, case in ipairs({ { "return 1", 2 }, { "return 1", 0 }, { "return 2", 2 } }) do
      project.folder:write("settings.lua", case[1])
      project:table(HALF)
      assert.are.equal(case[2], project:started())
    end
  end)
end)
