local command = require("support.command")
local etude = require("etude")
local small_run = require("support.small_run")
local tables = require("etude.tables")

local crash_after, fit, listing = small_run.crash_after, small_run.fit, small_run.listing

local RESUMABLE = { autoresume = true, save_interval = "1ba" }

-- A callback that lists the counts of batches at which an event came.
local function recorder(event)
  local seen = {}
  return seen,
    {
      [event] = function(_, state)
        seen[#seen + 1] = state.timestamp.batch
      end,
    }
end

describe("loading", function()
  local scratch = command.folder_for_each_test()
  local folder
  before_each(function()
    folder = scratch.path .. "/saves"
  end)

  local function resume(options)
    return fit(folder, tables.merge(RESUMABLE, options or {}))
  end

  local function alter(name)
    local contents = scratch:read("saves/" .. name)
    scratch:write("saves/" .. name, contents:sub(1, -2) .. string.char(contents:byte(-1) ~ 1))
  end

  describe("with autoresume", function()
    it("ends with the weights of an unbroken run, wherever it broke", function()
      local unbroken = fit()
      for batch = 0, 7 do
        folder = scratch.path .. "/" .. batch
        crash_after(batch, folder, RESUMABLE)
        assert.are.same(unbroken, resume())
      end
    end)

    it("row 1: does not skip the epoch after a save at an epoch's end", function()
      for _, interval in ipairs({ "1ep", "4ba" }) do
        folder = scratch.path .. "/" .. interval
        crash_after(4, folder, { save_interval = interval })
        local updates, counter = recorder("batch_end")
        assert.are.same(fit(), resume({ callbacks = counter }))
        assert.are.same({ 5, 6, 7, 8 }, updates)
      end
    end)

    it("row 3: reads no earlier sample to resume at batch 1,000,000", function()
      local reads = {}
      local samples = setmetatable({}, {
        __len = function()
          return 4000000
        end,
      })
      function samples.get(_, index)
        reads[#reads + 1] = index
        return { input = etude.ones({ 6 }) * (index % 5), target = index % 3 }
      end
      local loader = etude.data.Loader(samples, { batch_size = 2 })
      do
        local trainer <close> =
          small_run.trainer(folder, { train_dataloader = loader, max_duration = "1000000ba" })
        local timestamp = { batch = 999999, batch_in_epoch = 999999, sample_in_epoch = 1999998 }
        trainer.state:load_state_dict({ timestamp = timestamp })
        trainer:fit()
      end
      reads = {}
      resume({ train_dataloader = loader, max_duration = "1000002ba" })
      assert.are.same({ 2000001, 2000002, 2000003, 2000004 }, reads)
    end)

    it("row 7: takes 10 and 10 steps in bfloat16 to the weights of 20", function()
      local options = { precision = "amp_bf16", max_duration = "20ba", save_interval = "10ba" }
      local updates, counter = recorder("batch_end")
      small_run.warnings_of(function() -- of a processor without bfloat16
        crash_after(10, folder, options)
        assert.are.same(fit(nil, options), resume(tables.merge(options, { callbacks = counter })))
      end)
      assert.are.same({ 11, 10 }, { updates[1], #updates })
      local saved = etude.load(folder .. "/10.safetensors")["model/module.0.weight"]
      assert.are_not.same(saved:to("bfloat16"):totable(), saved:totable())
    end)

    it("gives a callback its own data back", function()
      local function summing()
        local callback = { name = "Sum", total = 0.0, by_batch = {} }
        function callback:batch_end(state)
          self.total = self.total + state.loss:item()
          self.by_batch[2 * state.timestamp.batch] = self.total
        end
        return callback
      end
      local unbroken, resumed = summing(), summing()
      fit(nil, { callbacks = unbroken })
      crash_after(5, folder, tables.merge(RESUMABLE, { callbacks = { summing() } }))
      resume({ callbacks = resumed })
      assert.are.same(unbroken.by_batch, resumed.by_batch)
    end)

    it("gives a callback back a timestamp, and a parameter in place", function()
      local function keeper()
        local callback = { name = "Keeper", gain = etude.nn.Parameter(etude.zeros({ 1 })):keep() }
        function callback:epoch_end(state)
          self.last_end = state.timestamp
          etude.no_grad(self.gain.fill_, self.gain, 5)
        end
        return callback
      end
      crash_after(5, folder, tables.merge(RESUMABLE, { callbacks = { keeper() } }))
      local resumed = keeper()
      local gain = resumed.gain
      local _ <close> = small_run.trainer(folder, tables.merge(RESUMABLE, { callbacks = resumed }))
      assert.are.same({ 4, 32 }, { resumed.last_end.batch, resumed.last_end.sample })
      assert.is_true(rawequal(gain, resumed.gain))
      assert.are.equal(5, gain:item())
    end)

    it("goes on with the saved seed, if the recipe has another by now", function()
      crash_after(3, folder, tables.merge(RESUMABLE, { seed = 11 }))
      local warnings, weights = small_run.warnings_of(function()
        return resume({ seed = 12 })
      end)
      assert.matches("the saved run's seed, 11, replaces 12", warnings)
      assert.are.same(fit(nil, { seed = 11 }), weights)
    end)

    it("keeps the recipe's value of a weight that was left out of the file", function()
      local options =
        tables.merge(RESUMABLE, { save_ignore_keys = { "state/model/module.4.bias" } })
      local fresh <close> = small_run.trainer()
      local expected = fit(nil, { max_duration = "3ba" })
      expected["module.4.bias"] = small_run.weights(fresh)["module.4.bias"]
      crash_after(3, folder, options)
      local resumed <close> = small_run.trainer(folder, options)
      assert.are.same(expected, small_run.weights(resumed))
    end)

    it("loses nothing of its own to load_ignore_keys, which is for load_path", function()
      fit(scratch.path .. "/base")
      local options = tables.merge(RESUMABLE, {
        load_path = scratch.path .. "/base/latest",
        load_weights_only = true,
        load_ignore_keys = { "state/model/module.4.*" },
      })
      local unbroken = fit(scratch.path .. "/unbroken", options)
      crash_after(3, folder, options)
      assert.are.same(unbroken, resume(options))
    end)

    it("sets aside a file whose damage makes it seem another run's", function()
      crash_after(4, folder, RESUMABLE)
      scratch:write(
        "saves/4.safetensors",
        (scratch:read("saves/4.safetensors"):gsub("small", "smell"))
      )
      local warnings, weights = small_run.warnings_of(resume)
      assert.matches("set aside as 4.safetensors.damaged.*goes on from %S+/3.safetensors", warnings)
      assert.are.same(fit(), weights)
    end)

    it("refuses to go on from weights alone, and leaves the file", function()
      crash_after(1, folder, { save_interval = "1ba", save_weights_only = true })
      assert.error_matches(resume, "1.safetensors holds only weights; load it with load_path")
      assert.are.equal("1 latest>1", listing(folder))
    end)

    it("finds files in subfolders, and rotates away the folders with them", function()
      local options = tables.merge(RESUMABLE, {
        save_filename = "ep{epoch}/ba{batch}/all.safetensors",
        save_num_checkpoints_to_keep = 2,
      })
      crash_after(3, folder, options)
      scratch:write("saves/ep0/notes", "mine")
      scratch:write("saves/ep0/ba3/all.safetensors.12-3.part", "left by a killed save")
      scratch:write("saves/ep0/ba1/all.safetensors.abc-0.shard", "of no checkpoint")
      local starts, counter = recorder("fit_start")
      assert.are.same(fit(), resume(tables.merge(options, { callbacks = counter })))
      assert.are.same({ 3 }, starts)
      assert.are.equal(
        "ep0 ep0/notes ep1 ep1/ba7 ep1/ba7/all ep2 ep2/ba8 ep2/ba8/all latest>ep2/ba8/all",
        listing(folder)
      )
    end)

    it("lets the fit of a finished run just return", function()
      local finished = resume({ save_num_checkpoints_to_keep = 2 })
      os.remove(folder .. "/latest")
      local starts, counter = recorder("fit_start")
      assert.are.same(finished, resume({ callbacks = counter, save_num_checkpoints_to_keep = 1 }))
      assert.are.same({}, starts)
      assert.are.equal("8 latest>8", listing(folder))
    end)

    it("falls back past damaged files, with a warning, and keeps them", function()
      crash_after(4, folder, RESUMABLE)
      alter("4.safetensors")
      scratch:write("saves/3.safetensors", scratch:read("saves/3.safetensors"):sub(1, 100))
      local starts, counter = recorder("fit_start")
      local warnings, weights = small_run.warnings_of(function()
        return resume({ callbacks = counter, save_num_checkpoints_to_keep = 1 })
      end)
      assert.are.same({ 2 }, starts)
      assert.are.same(fit(), weights)
      assert.matches(
        "3%.safetensors: the file is cut short.*4%.safetensors: the file is damaged",
        warnings
      )
      assert.matches("the run goes on from .*/2%.safetensors$", warnings)
      assert.are.equal("3.damaged 4.damaged 8 latest>8", listing(folder))
    end)

    it("says that it starts again if no file is whole, and keeps them and the log", function()
      local function options()
        local logger = etude.loggers.File({ filename = scratch.path .. "/log" })
        return { loggers = logger, save_num_checkpoints_to_keep = 1 }
      end
      crash_after(4, folder, tables.merge(RESUMABLE, options()))
      alter("4.safetensors")
      local log, damaged = scratch:read("log"), scratch:read("saves/4.safetensors")
      local warnings, weights = small_run.warnings_of(function()
        return resume(options())
      end)
      assert.matches("no checkpoint of 'small' is whole, so it starts again", warnings)
      assert.are.same(fit(), weights)
      assert.are.equal(damaged, scratch:read("saves/4.safetensors.damaged"))
      assert.are.equal(log, scratch:read("log.earlier-1"))
    end)

    it("prefers the run's own checkpoint to load_path, and needs a folder", function()
      crash_after(2, folder, RESUMABLE)
      assert.are.same(fit(), resume({ load_path = "missing" }))
      assert.error_matches(function()
        fit(nil, RESUMABLE)
      end, "autoresume needs a save_folder")
    end)

    it("replaces a second saver's later files", function()
      local function options()
        local second = etude.callbacks.CheckpointSaver({
          folder = scratch.path .. "/second",
          filename = "{batch}",
          latest_filename = "latest",
          save_interval = "3ba",
        })
        return { autoresume = true, callbacks = { second } }
      end
      crash_after(7, folder, options())
      assert.are.same(fit(), fit(folder, options()))
      assert.are.equal("3 6 8 latest>8", listing(scratch.path .. "/second"))
    end)

    it("turns to a second saver's folder if the first has nothing whole", function()
      local function options(callback)
        local second = { folder = scratch.path .. "/second", save_interval = "3ba" }
        local callbacks = { etude.callbacks.CheckpointSaver(second), callback }
        return { autoresume = true, callbacks = callbacks }
      end
      crash_after(7, folder, options())
      alter("4.safetensors")
      local starts, counter = recorder("fit_start")
      local warnings, weights = small_run.warnings_of(function()
        return fit(folder, options(counter))
      end)
      assert.matches("the run goes on from .*/second/ep1%-ba6", warnings)
      assert.are.same({ 6 }, starts)
      assert.are.same(fit(), weights)
    end)

    it("can follow a trainer that failed and is still open", function()
      local crash = {}
      function crash.epoch_start(_, state)
        assert(state.timestamp.epoch == 0)
      end
      local failed <close> = small_run.trainer(folder, { callbacks = crash })
      assert.is_false((pcall(failed.fit, failed)))
      assert.are.same(fit(), resume())
    end)
  end)

  describe("with load_path", function()
    local trained
    before_each(function()
      trained = fit(folder)
    end)

    local function loaded(options)
      options = tables.merge({ load_path = folder .. "/latest" }, options)
      local trainer <close> = small_run.trainer(nil, options)
      return small_run.weights(trainer), trainer.state.timestamp.batch
    end

    it("goes on from any checkpoint", function()
      assert.are.same(trained, fit(nil, { load_path = folder .. "/4.safetensors" }))
    end)

    it("can take only the weights, from a plain safetensors file too", function()
      assert.are.same({ trained, 0 }, { loaded({ load_weights_only = true }) })
      local trainer <close> = small_run.trainer(nil, { load_path = folder .. "/latest" })
      etude.save(trainer.state.model:state_dict(), scratch.path .. "/plain")
      assert.are.same({ trained, 0 }, { loaded({ load_path = scratch.path .. "/plain" }) })
    end)

    it("row 22: refuses a renamed weight by name, unless it is told not to be strict", function()
      local weights = small_run.model():state_dict()
      weights.head, weights["module.4.bias"] = weights["module.4.bias"], nil
      etude.save(weights, scratch.path .. "/renamed")
      local options = { load_path = scratch.path .. "/renamed" }
      assert.error_matches(function()
        loaded(options)
      end, "cannot load .*/renamed: .*missing: module%.4%.bias; unexpected: head")
      for _, leniency in ipairs({
        { load_strict_model_weights = false },
        { load_ignore_keys = { "model/head", "model/*.4.bias" } },
      }) do
        local got = loaded(tables.merge(options, leniency))
        assert.are.same(weights["module.0.bias"]:totable(), got["module.0.bias"])
      end
    end)

    it("takes a new head that is declared, by a pattern or by a function", function()
      local function drop_head(root)
        root.model["module.4.weight"], root.model["module.4.bias"] = nil, nil
      end
      assert.error_matches(function()
        loaded({ model = small_run.model(5), load_weights_only = true })
      end, "module%.4%.bias is float32%[5%]")
      for _, keys in ipairs({ { "state/model/module.4.*" }, drop_head }) do
        local weights =
          loaded({ model = small_run.model(5), load_weights_only = true, load_ignore_keys = keys })
        assert.are.same(trained["module.0.weight"], weights["module.0.weight"])
        assert.are.equal(5, #weights["module.4.bias"])
      end
    end)

    it("warns of a pattern that matches nothing", function()
      local warnings = small_run.warnings_of(function()
        loaded({ load_ignore_keys = { "optimizers", "modle/*" } })
      end)
      assert.matches("^[^\n]*'modle/%*' matches nothing[^\n]*$", warnings)
    end)

    it("refuses a damaged or missing file by name", function()
      alter("8.safetensors")
      assert.error_matches(function()
        loaded({})
      end, "/latest: the file is damaged")
      assert.error_matches(function()
        loaded({ load_path = folder .. "/none" })
      end, "/none: cannot open it")
    end)

    it("is also a callback, which does not undo a resumed run's progress", function()
      local function options(more)
        local from = { load_path = scratch.path .. "/saves/latest", load_weights_only = true }
        return tables.merge({ callbacks = { etude.callbacks.LoadCheckpoint(from) } }, more or {})
      end
      local trainer <close> = small_run.trainer(nil, options())
      assert.are.same(trained, small_run.weights(trainer))

      folder = scratch.path .. "/tuned"
      crash_after(3, folder, options(RESUMABLE))
      assert.are.same(fit(nil, options()), resume(options()))
    end)
  end)
end)
