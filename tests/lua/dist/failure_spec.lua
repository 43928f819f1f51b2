local command = require("support.command")
local ranks = require("lua.dist.support.ranks")
local suite = require("support.suite")
local tables = require("etude.tables")

local TERMINATED, KILLED = 128 + 15, 128 + 9

local folder = command.folder_for_each_test()

local function run(flags, meddling, env)
  local words = { "run", table.unpack(flags) }
  table.insert(words, ranks.folder .. "/recipe.lua")
  table.move(meddling or {}, 1, 4, #words + 1, words)
  return command.run(words, { cwd = folder.path, env = tables.merge(ranks.env, env or {}) })
end

local undisturbed
local function assert_ends_as_if_undisturbed(stdout, first_batch)
  if not undisturbed then
    local other <close> = command.temporary_folder()
    local words = { "run", "-n", 2, ranks.folder .. "/recipe.lua" }
    undisturbed =
      select(2, command.run(words, { cwd = other.path, env = ranks.env })):match("to %S+")
  end
  local line = ("from %d %s\n"):format(first_batch, undisturbed)
  assert.are.equal(line, (stdout:gsub("%[rank 1%] [^\n]*\n", "")))
  assert.matches("[rank 1] " .. line, stdout, 1, true)
end

local function assert_resumes(first_batch)
  local status, stdout, stderr = run({ "-n", 2 })
  assert.are.equal(0, status, stderr)
  assert_ends_as_if_undisturbed(stdout, first_batch)
end

local function assert_one_cause(pattern, expected_status, status, stdout, stderr)
  assert.are.equal(expected_status, status, stderr)
  assert.are.equal("", stdout)
  assert.matches(pattern, stderr)
  assert.are.equal(1, select(2, stderr:gsub("etude: [^w]", "")), stderr)
end

describe("all ranks end, with the cause shown once, after", function()
  ranks.it("an error on one", function()
    local meddling = { "after_forward", 4, 1, "error('planned')" }
    assert_one_cause("etude: rank 1: deed:1: planned", 1, run({ "-n", 3 }, meddling))
  end)

  ranks.it("the same error on all", function()
    local meddling = { "batch_start", 1, "all", "error('planned')" }
    assert_one_cause("etude: rank %d: deed:1: planned", 1, run({ "-n", 3 }, meddling))
  end)

  ranks.it("row 30: the death of one", function()
    local meddling = { "after_forward", 4, 1, "signal('KILL')" }
    assert_one_cause("rank 1 was ended by signal 9", KILLED, run({ "-n", 3 }, meddling))
  end)

  ranks.it("row 30: a freeze of one", function()
    local meddling, cause = { "after_forward", 4, 1, "signal('STOP')" }, "no answer from rank 1 "
    assert_one_cause(
      cause .. "within the dist_timeout of 3 s",
      1,
      run({ "-n", 3 }, meddling, { PATIENCE = 3 })
    )
  end)

  ranks.it("row 31: a lack of memory in one's backward", function()
    local greedy = [[
      state.loss = etude.operator("greedy", {
        forward = function(x) return x * 1 end,
        backward = function(dy) return dy + etude.zeros({ 1 << 45 }):sum() end,
      })(state.loss)
    ]]
    assert_one_cause(
      "etude: rank 2: .*out of memory",
      1,
      run({ "-n", 3 }, { "after_loss", 4, 2, greedy })
    )
  end)

  ranks.it("a collective that only one calls", function()
    local cause = "out of step: rank 0 is at the decision to go on, and rank 1 at dist.barrier"
    assert_one_cause(cause, 1, run({ "-n", 2 }, { "batch_end", 2, 1, "etude.dist.barrier()" }))
  end)

  ranks.it("a backward of a callback's own, which would set them apart", function()
    local deed = "state.model.module[3].bias:sum():backward()"
    assert_one_cause(
      "summed over the ranks already",
      1,
      run({ "-n", 2 }, { "after_backward", 2, "all", deed })
    )
  end)

  ranks.it("an error that the recipe has caught", function()
    local source = [[
      local etude = require("etude")
      local breaker = { fit_start = function() assert(etude.dist.rank() == 0, "planned") end }
      local ones = etude.ones({ 2, 1 })
      local rows = etude.data.tensors({ input = ones, target = ones })
      local trainer = etude.Trainer({
        model = etude.Regressor(etude.nn.Linear(1, 1)), max_duration = "1ba",
        callbacks = { breaker },
        train_dataloader = etude.data.Loader(rows, { batch_size = 2 }), progress_bar = false,
      })
      pcall(trainer.fit, trainer)
    ]]
    assert_one_cause("rank 1 has failed: .*planned", 1, ranks.run_source(2, source))
  end)
end)

describe("a run of 2 ranks", function()
  ranks.it("row 13: saves one step after SIGTERM to one in backward", function()
    local meddling = { "before_backward", 4, 1, "signal('TERM')" }
    assert_one_cause("interrupted; .*ep1%-ba5", TERMINATED, run({ "-n", 2 }, meddling))
    assert_resumes(5)
  end)

  ranks.it("row 13: and after one in an evaluation", function()
    local meddling = { "eval_batch_start", 8, 0, "signal('TERM')" }
    assert_one_cause("interrupted; .*ep2%-ba8", TERMINATED, run({ "-n", 2 }, meddling))
    assert_resumes(8)
  end)

  for seconds, it in pairs({ [2] = ranks.it, [10] = ranks.it_long }) do
    it(("gets %d seconds to save after SIGTERM to the command"):format(seconds), function()
      local deed = ("signal('TERM', ancestor(3)); os.execute('trap \"\" USR1; sleep %d')"):format(
        seconds
      )
      assert_one_cause(
        "interrupted; .*ep1%-ba5",
        TERMINATED,
        run({ "-n", 2 }, { "after_forward", 4, 1, deed })
      )
      assert_resumes(5)
    end)
  end

  ranks.it("row 32: starts again with no clean-up after all were killed", function()
    local deed = "os.execute(('kill -KILL %d %d'):format(ancestor(3), ancestor(2))); signal('KILL')"
    assert.are.equal(KILLED, (run({ "-n", 2 }, { "epoch_start", 8, 0, deed })))
    local status, stdout, stderr = run({ "-n", 2 })
    assert.are.equal(0, status, stderr)
    assert_ends_as_if_undisturbed(stdout, assert(tonumber(stdout:match("from ([36])"))))
  end)

  ranks.it("restarts by itself, from its last checkpoint", function()
    local meddling = { "epoch_start", 8, 1, "signal('KILL')" }
    local status, stdout, stderr = run({ "-n", 2, "--max-restarts", 1 }, meddling)
    assert.are.equal(0, status, stderr)
    assert.matches("restart 1 of 1", stderr)
    assert_ends_as_if_undisturbed(stdout, assert(tonumber(stdout:match("from ([36])"))))
  end)
end)

describe("--max-restarts", function()
  it("does not take up an earlier run of the same name", function()
    assert.are.equal(0, (run({}, nil, { RUN_NAME = "taken" })))
    local status, stdout, stderr = run({ "--max-restarts", 1 }, nil, { RUN_NAME = "taken" })
    assert.are.same({ 1, "" }, { status, stdout })
    assert.are.equal(2, select(2, stderr:gsub("is there already", "")))
  end)

  it("starts the command again from a folder with = in its name", function()
    local copy = folder.path .. "/build=new/etude"
    local recipe = folder:write("build=new/recipe.lua", "print('ran')")
    assert.are.equal(0, (command.execute({ "cp", suite.command, copy })))
    local words = { "sh", "-c", 'exec "$0" run --max-restarts 1 "$1"', copy, recipe }
    assert.are.same({ 0, "ran\n", "" }, { command.execute(words) })
  end)

  it("gives up after that many, and needs no MPI", function()
    local status, _, stderr = run(
      { "--max-restarts", 2 },
      { "batch_end", 4, "all", "error('planned')" }
    )
    assert.are.equal(1, status)
    assert.are.equal(3, select(2, stderr:gsub("planned", "")))
  end)
end)

describe("-n", function()
  ranks.it("passes arguments as they are, shares the cores, and labels all but rank 0", function()
    local source = "print(require('etude').info().threads, table.concat(arg, '|')) io.write('end')"
    local arguments = { ":", "--mca", "", "a b,_c", "-n" }
    local status, stdout = ranks.run_source(2, source, { arguments = arguments })
    local threads = math.max(require("etude").info().threads // 2, 1)
    local line = ("%d\t%s\n"):format(threads, table.concat(arguments, "|"))
    assert.are.equal(0, status)
    assert.matches("[rank 1] " .. line, stdout, 1, true)
    assert.are.equal(line .. "end", (stdout:gsub("%[rank 1%] [^\n]*\n", "")))
  end)

  ranks.it("lets a rank run another command, which is no rank", function()
    local source = [[
      local size = require("etude").dist.size()
      assert(size == (arg[1] and 1 or 2))
      assert(arg[1] or os.execute(arg[-1] .. " run recipe.lua child"))
    ]]
    local status, _, stderr = ranks.run_source(2, source)
    assert.are.equal(0, status, stderr)
  end)

  it("is what a single process does without MPI", function()
    local source = [[
      require("etude").dist.barrier()
      assert(not io.open("/proc/self/maps"):read("a"):find("mpi"))
    ]]
    assert.are.equal(0, (command.run_source(source, { flags = { "-n", 1 } })))
  end)
end)
