-- Each recipe here signals itself, so the moment is exact.
local command = require("support.command")
local small_run = require("support.small_run")
local suite = require("support.suite")

-- Its arguments: the event, the count of batches, and the signals to send then.
local RECIPE = [[
  local event, batch, signals = arg[1], tonumber(arg[2]), { table.unpack(arg, 3) }
  local watcher = { name = "Watcher", evaluations = 0 }
  function watcher:eval_end()
    self.evaluations = self.evaluations + 1
  end
  function watcher:eval_batch_end()
    io.write("e")
  end
  local sender = {}
  sender[event or "init"] = function(_, state)
    while state.timestamp.batch == batch and signals[1] do
      local name = table.remove(signals, 1)
      if name == "pause" then io.popen("sleep 0.4"):close() else signal_self(name) end
    end
  end
  local trainer <close> = small_run.trainer(not os.getenv("NO_SAVING") and "saves" or nil, {
    autoresume = not os.getenv("NO_SAVING"),
    save_interval = "100ba",
    eval_dataloader = small_run.loader(),
    eval_interval = "3ba",
    callbacks = { sender, watcher },
  })
  trainer:fit()
  etude.save(trainer.state.model:state_dict(), "final")
  io.write(" ", watcher.evaluations)
]]

describe("a signal", function()
  local folder = command.folder_for_each_test()
  local unbroken
  before_each(function()
    small_run.recipe(folder, RECIPE)
  end)

  -- A test runner that was started in the background would pass on its deafness to SIGINT.
  local function run(arguments, env)
    local words = { "env", "--default-signal=INT", suite.command, "run", "recipe.lua" }
    table.move(arguments, 1, #arguments, #words + 1, words)
    return command.execute(words, { cwd = folder.path, env = env })
  end

  local function check_resumes_exactly()
    local status, stdout, stderr = run({})
    assert.are.equal(0, status, stderr)
    assert.matches(" 3$", stdout)
    local resumed = folder:read("final")
    if not unbroken then
      run({}, { NO_SAVING = 1 })
      unbroken = folder:read("final")
    end
    assert.are.equal(unbroken, resumed)
  end

  local function saved()
    return small_run.listing(folder.path .. "/saves")
  end

  for name, status in pairs({ TERM = 143, INT = 130 }) do
    it(
      ("%s in backward saves at the batch's end, and exits with %d"):format(name, status),
      function()
        assert.are.same(
          { status, "", "etude: interrupted; the run is saved in saves/2.safetensors\n" },
          { run({ "before_backward", 1, name }) }
        )
        assert.are.equal("2 latest>2", saved())
        check_resumes_exactly()
      end
    )
  end

  it("in an evaluation saves after one batch of it, and the evaluation is done again", function()
    local status, stdout = run({ "eval_batch_start", 3, "TERM" })
    assert.are.same({ 143, "e", "3 latest>3" }, { status, stdout, saved() })
    check_resumes_exactly()
  end)

  it("in the last batch, the closing evaluation or the last save loses nothing", function()
    for event, batch in pairs({ batch_start = 7, eval_start = 8, fit_end = 8 }) do
      command.execute({ "rm", "-rf", folder.path .. "/saves" })
      assert.are.same({ 143, "8 latest>8" }, { (run({ event, batch, "TERM" })), saved() })
      check_resumes_exactly()
    end
  end)

  it("that comes a second time ends the run at once, unless it is the first one's echo", function()
    assert.are.same({ 143, "" }, { (run({ "batch_start", 1, "TERM", "pause", "TERM" })), saved() })
    local status = run({ "batch_start", 1, "TERM $PPID; kill -TERM" })
    assert.are.same({ 143, "2 latest>2" }, { status, saved() })
  end)

  it("in an evaluation leaves its score to a checkpoint of the same batch", function()
    small_run.recipe(
      folder,
      [[
      local sender = {}
      function sender.eval_batch_start(_, state)
        if state.dataloader_label == "late" then signal_self("TERM") end
      end
      local function evaluator(label, interval)
        local loader = small_run.loader()
        return etude.Evaluator({ label = label, dataloader = loader, eval_interval = interval })
      end
      small_run.fit("saves", {
        eval_dataloader = { evaluator("eval", "4ba"), evaluator("late", "1ep") },
        save_best_metric = "accuracy",
        callbacks = sender,
      })
    ]]
    )
    assert.are.equal(143, (run({})))
    assert.are.equal("4 best>4 latest>4", saved())
    local _, description = command.run({ "inspect", folder.path .. "/saves/best" })
    assert.matches("score: +eval/accuracy = ", description)
  end)

  it("ends a run that saves nothing at once", function()
    local status, stdout = run({ "batch_start", 2, "TERM" }, { NO_SAVING = 1 })
    assert.are.same({ 143, "" }, { status, stdout })
  end)
end)
