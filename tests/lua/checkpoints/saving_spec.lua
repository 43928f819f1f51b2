local command = require("support.command")
local etude = require("etude")
local small_run = require("support.small_run")
local suite = require("support.suite")

local fit, listing = small_run.fit, small_run.listing

describe("saving", function()
  local scratch = command.folder_for_each_test()
  local folder
  before_each(function()
    folder = scratch.path .. "/saves"
  end)

  local function refuses(message, options)
    assert.error_matches(function()
      fit(folder, options)
    end, message)
  end

  it("happens after each epoch, under Composer's names", function()
    fit(nil, { callbacks = etude.callbacks.CheckpointSaver({ folder = folder .. "/{run_name}" }) })
    local expected = "ep1-ba4-rank0 ep2-ba8-rank0 latest-rank0>ep2-ba8-rank0"
    assert.are.equal(expected, listing(folder .. "/small"))
  end)

  it("happens at an interval and at the end, and changes no bit of the run", function()
    assert.are.same(fit(), fit(folder, { save_interval = "3ba" }))
    assert.are.equal("3 6 8 latest>8", listing(folder))
  end)

  it("happens by the clock", function()
    local slow = {}
    function slow.batch_start(_, state)
      if state.timestamp.batch == 2 then
        command.execute({ "sleep", "1" })
      end
    end
    fit(folder, { save_interval = "1sec", callbacks = slow })
    assert.matches("3 .*8 latest>8", listing(folder))
  end)

  it("keeps one file for a batch that is saved twice", function()
    fit(folder, {
      save_filename = "{epoch}-{batch}",
      save_interval = function(state)
        return state.timestamp.batch == 4
      end,
    })
    assert.are.equal("1-4 2-8 latest>2-8", listing(folder))
  end)

  it("fills in patterns, and removes the folders that they made", function()
    fit(folder, {
      run_name = "../x",
      save_filename = "{{{run_name}}}/{batch:04d}/{sample}",
      save_latest_filename = false,
      save_num_checkpoints_to_keep = 1,
    })
    assert.are.equal("{.._x} {.._x}/0008 {.._x}/0008/64", listing(folder))
  end)

  it("refuses wrong settings before the first step", function()
    refuses("no placeholder 'bacth'; did you mean 'batch'", { save_filename = "{bacth}" })
    refuses("a brace twice", { save_filename = "{batch" })
    refuses("inside the folder", { save_filename = "../{batch}" })
    refuses("would replace a checkpoint", { save_filename = "latest" })
    refuses("at least 1, or %-1", { save_num_checkpoints_to_keep = 0 })
    refuses("save_interval must be", { save_interval = "often" })
    refuses("needs {batch}", { save_filename = "{epoch}", save_best_metric = "accuracy" })
    refuses("no evaluator 'eval'", { save_best_metric = "accuracy" })
    refuses("saves only weights", { autoresume = true, save_weights_only = true })
  end)

  it("row 12: never rotates out the newest or the best, across a resume too", function()
    local options = {
      max_duration = "101ba",
      save_interval = "1ba",
      save_num_checkpoints_to_keep = 2,
      save_best_mode = "min",
      save_best_metric = function(state)
        return math.abs(state.timestamp.batch - 9)
      end,
      autoresume = true,
    }
    small_run.crash_after(50, folder, options)
    assert.are.equal("49 50 9 best>9 latest>50", listing(folder))
    fit(folder, options)
    assert.are.equal("100 101 9 best>9 latest>101", listing(folder))
  end)

  it("saves at the best evaluation, outside the interval", function()
    local scores = { 0.5, 0.2, 0 / 0, 0.2, 0.4 }
    local scripted = {}
    function scripted.eval_end(_, state)
      state.eval_metrics.eval.cross_entropy = scores[state.timestamp.batch // 2]
    end
    fit(folder, {
      max_duration = "10ba",
      eval_dataloader = small_run.loader(),
      eval_interval = "2ba",
      callbacks = scripted,
      save_interval = "100ba",
      save_best_metric = "metrics/eval/cross_entropy",
    })
    assert.are.equal("10 2 4 best>4 latest>10", listing(folder))
  end)

  it("writes over an earlier run only if it is told to", function()
    fit(folder)
    refuses("4%.safetensors is there already", {})
    refuses("is there already", { run_name = "other", autoresume = true })
    local before = scratch:read("saves/4.safetensors")
    fit(folder, { save_overwrite = true, optimizers = etude.optim.SGD({ lr = 0.1 }) })
    assert.are_not.equal(before, scratch:read("saves/4.safetensors"))
  end)

  it("removes its own stale temporary files and nothing else", function()
    for _, name in ipairs({ "3.safetensors.77-0.part", "latest.77-0.part", "notes.77-0.part" }) do
      scratch:write("saves/" .. name, "x")
    end
    fit(folder, { save_num_checkpoints_to_keep = 1 })
    assert.are.equal("8 latest>8 notes.77-0.part", listing(folder))
  end)

  it("can keep only the weights, or leave keys out", function()
    fit(folder, { save_weights_only = true, save_ignore_keys = { "state/model/*.1.*" } })
    local names = require("etude.tables").sorted_keys(etude.load(folder .. "/latest"))
    assert.are.equal(
      "model/module.0.bias model/module.0.weight model/module.4.bias model/module.4.weight",
      table.concat(names, " ")
    )
  end)

  it("hands each finished file to the loggers", function()
    local names, logger = {}, {}
    function logger.upload_file(_, path, name)
      names[#names + 1] = etude.load(path) and name
    end
    fit(folder, { loggers = logger })
    assert.are.same({ "4.safetensors", "8.safetensors" }, names)
  end)

  it("keeps weights that are not finite out, and the last checkpoint whole", function()
    local spoiler = {}
    function spoiler.batch_end(_, state)
      if state.timestamp.batch == 3 then
        state.model:state_dict()["module.4.bias"]:copy_(etude.tensor({ 0.0, 0 / 0, 0.0 }))
      end
    end
    local options = { callbacks = spoiler, save_interval = "1ba", save_num_checkpoints_to_keep = 1 }
    refuses("3%.safetensors: cannot save it: model/module%.4%.bias holds NaN", options)
    assert.are.equal("2 latest>2", listing(folder))
  end)

  it("row 11: fails before the first step in a read-only folder", function()
    local recipe = small_run.recipe(
      scratch,
      [[
      small_run.fit(arg[1], { callbacks = { batch_start = function() print("step") end } })
    ]]
    )
    -- Root is bound by permissions once it has no capabilities.
    local words = { "setpriv", "--bounding-set=-all", suite.command, "run", recipe, folder }
    local is_root = select(2, command.execute({ "id", "-u" })) == "0\n"
    command.execute({ "mkdir", "-m", "555", folder })
    local status, stdout, stderr = command.execute({ table.unpack(words, is_root and 1 or 3) })
    assert.are.same({ 1, "" }, { status, stdout })
    assert.matches("cannot be saved in this folder: .*/saves/.*Permission denied", stderr)
  end)

  it("row 11: fails when the disk is full, and leaves the last checkpoint whole", function()
    local options = { save_interval = "2ba", save_num_checkpoints_to_keep = 1, autoresume = true }
    small_run.crash_after(2, folder, options)
    local before = scratch:read("saves/2.safetensors")
    local recipe = small_run.recipe(
      scratch,
      [[
      local options = { save_interval = "2ba", save_num_checkpoints_to_keep = 1, autoresume = true }
      small_run.fit(arg[1], options)
    ]]
    )
    local status, _, stderr =
      command.execute({ "prlimit", "--fsize=2000", suite.command, "run", recipe, folder })
    assert.are.equal(1, status)
    assert.matches("4%.safetensors: cannot write it: File too large", stderr)
    assert.are.equal("2 latest>2", listing(folder))
    assert.are.equal(before, scratch:read("saves/2.safetensors"))
  end)

  it("gives up on a write at its deadline", function()
    local path = scratch.path .. "/large"
    local tensors = { { name = "x", tensor = etude.zeros({ 8 << 20 }) } }
    local snapshot = require("etude.native").snapshot_tensors(path, tensors, { "a", "b" })
    assert.matches(
      "large: cannot save it: the disk did not answer in time",
      snapshot:write(path, 1e-9):finish()
    )
  end)

  it("warns once, and saves, where the file system has no locks", function()
    local source = scratch:write(
      "no_locks.c",
      "#include <errno.h>\nint flock(int file, int how) { errno = ENOLCK; return -1; }\n"
    )
    local library = scratch.path .. "/no_locks.so"
    assert.are.equal(0, (command.execute({ "cc", "-shared", "-fPIC", "-o", library, source })))
    local recipe = small_run.recipe(scratch, "small_run.fit(arg[1], { autoresume = true })")
    local env = { LD_PRELOAD = library, ASAN_OPTIONS = "verify_asan_link_order=0" }
    local status, _, stderr = command.run({ "run", recipe, folder }, { env = env })
    assert.are.equal(0, status, stderr)
    assert.matches("^etude: warning: [^\n]*%.lock: cannot lock it: No locks[^\n]*\n$", stderr)
    assert.are.equal("4 8 latest>8", listing(folder))
  end)

  it("keeps a second process out of the folder while a run is in it", function()
    local recipe = small_run.recipe(scratch, "small_run.fit(arg[1], { autoresume = true })")
    local status, stderr
    local rival = {}
    function rival.epoch_start()
      local result = { command.run({ "run", recipe, folder }) }
      status, stderr = result[1], result[3]
    end
    local trainer <close> = small_run.trainer(folder, { callbacks = rival })
    trainer:fit()
    assert.are.equal(1, status)
    assert.matches("/saves: another run is saving here", stderr)
    assert.are.equal(0, (command.run({ "run", recipe, folder })))
  end)
end)
