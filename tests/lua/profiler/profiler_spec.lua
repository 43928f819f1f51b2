local command = require("support.command")
local dir = require("pl.dir")
local etude = require("etude")
local native = require("etude.native")
local path = require("pl.path")
local runs = require("support.runs")
local tables = require("etude.tables")

local nn = etude.nn

local function loader(labels)
  local fields = { input = etude.randn({ 64, 4 }), target = labels or etude.randint(0, 3, { 64 }) }
  return etude.data.Loader(etude.data.tensors(fields), { batch_size = 8 })
end

-- An epoch has 8 batches.
local function new_trainer(options)
  etude.seed(1)
  local layers =
    { nn.Linear(4, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.2), nn.Linear(16, 3) }
  return etude.Trainer(tables.merge({
    model = etude.Classifier(nn.Sequential(layers)),
    train_dataloader = loader(),
    max_duration = "1ep",
    run_name = "run",
  }, options))
end

local function files_in(folder)
  local names = {}
  for index, file in ipairs(dir.getallfiles(folder.path)) do
    names[index] = path.relpath(file, folder.path)
  end
  table.sort(names)
  return names
end

local function row_of(profiler, category, name)
  for _, row in ipairs(profiler:summary().rows) do
    if row.category == category and row.name == name then
      return row
    end
  end
end

local function spend(seconds)
  local finish = etude.now() + seconds
  repeat
  until etude.now() >= finish
end

local function launches_after_some_work()
  etude.randn({ 4 }):sum():item()
  return #native.take_launches()
end

describe("Profiler", function()
  it("changes no bit of a run, and times nothing afterwards", function()
    local plain = new_trainer({ max_duration = "2ep" })
    plain:fit()
    local profiled =
      new_trainer({ max_duration = "2ep", profiler = etude.Profiler({ folder = false }) })
    profiled:fit()
    assert.are.same(runs.weights(plain), runs.weights(profiled))
    assert.are.equal(0, launches_after_some_work())
  end)

  it("lets a fault stop the update, and be reported", function()
    local profiler = etude.Profiler({ folder = false, warmup = 0 })
    local labels = etude.randint(7, 8, { 64 })
    local trainer = new_trainer({ profiler = profiler, train_dataloader = loader(labels) })
    local before = runs.weights(trainer)
    assert.error_matches(function()
      trainer:fit()
    end, "label 7 is out of range")
    assert.are.same(before, runs.weights(trainer))
    trainer:close()
    assert.are.equal(0, launches_after_some_work())
    assert.are.equal("No batch has been profiled.", tostring(profiler:summary()))
  end)

  it("writes a trace for each cycle, cut by the end of an epoch or of the fit", function()
    local folder <close> = command.temporary_folder()
    local profiler = etude.Profiler({ folder = folder.path .. "/{run_name}", ["repeat"] = 0 })
    new_trainer({ profiler = profiler, max_duration = "11ba" }):fit()
    assert.are.same({
      "run/ep0-ba5-rank0.json",
      "run/ep0-ba8-rank0.json",
      "run/ep1-ba11-rank0.json",
      "run/summary.txt",
    }, files_in(folder))
    assert.are.equal(4 + 2 + 2, profiler:summary().batches)
    assert.are.equal(tostring(profiler:summary()) .. "\n", folder:read("run/summary.txt"))
  end)

  it("counts from where a run resumes", function()
    local first = new_trainer({ max_duration = "6ba" })
    first:fit()
    local resume = {
      before_load = function(_, state)
        state:load_state_dict({ timestamp = first.state:state_dict().timestamp })
      end,
    }
    local profiler = etude.Profiler({ folder = false })
    new_trainer({ profiler = profiler, callbacks = { resume }, max_duration = "2ep" }):fit()
    assert.are.equal(1 + 4, profiler:summary().batches)
  end)

  it("writes spans that nest, under their names", function()
    local folder <close> = command.temporary_folder()
    local callback = {
      name = 'a "name"\n',
      after_loss = function(_, state)
        state.loss:item()
      end,
    }
    local profiler = etude.Profiler({ folder = folder.path })
    new_trainer({ profiler = profiler, callbacks = { callback } }):fit()

    local open, parents, batches = {}, {}, {}
    local events = assert(native.decode_json(folder:read("ep0-ba5-rank0.json")))
    for _, event in ipairs(events) do
      if event.ph == "X" then
        while open[1] and open[#open].ts + open[#open].dur < event.ts + event.dur do
          local ended = table.remove(open)
          assert.is_true(ended.ts + ended.dur <= event.ts)
        end
        local name = event.cat == "operator" and event.name:match("dropout") or event.name
        parents[name] = parents[name] or open[1] and open[#open].name
        batches[#batches + 1] = event.name == "event/batch" and event.args.batch or nil
        open[#open + 1] = event
      end
    end
    assert.are.same({ 2, 3, 4, 5 }, batches)
    assert.are.equal("event/dataloader", parents["waiting for a batch"])
    assert.are.equal("event/train_batch", parents["event/backward"])
    assert.are.equal('a "name"\n/after_loss', parents.dropout)
    assert.are.equal("event/update", parents.SGD)
  end)

  it("counts each moment once, for the innermost span", function()
    local profiler = etude.Profiler({ folder = false })
    local callback = {
      name = "Slow",
      batch_end = function()
        local _ <close> = profiler:span("user", "work")
        spend(0.01)
      end,
    }
    local start = etude.now()
    new_trainer({ profiler = profiler, callbacks = { callback }, max_duration = "5ba" }):fit()
    local elapsed = etude.now() - start

    local work = row_of(profiler, "user", "work")
    assert.are.same({ 4, 4 }, { work.calls, row_of(profiler, "callback", "Slow/batch_end").calls })
    assert.is_true(work.seconds >= 0.04)
    assert.is_true(profiler:summary().seconds <= elapsed - 0.01)
    assert.are.equal(4, row_of(profiler, "data", "waiting for a batch").calls)
    assert.matches(" 1    work\n", tostring(profiler:summary()), 1, true)
  end)

  it("shows an evaluation as one span", function()
    local profiler = etude.Profiler({ folder = false })
    new_trainer({ profiler = profiler, eval_dataloader = loader(), eval_interval = "2ba" }):fit()
    assert.are.equal(2, row_of(profiler, "evaluation", "event/eval").calls)
    assert.are.equal(4, row_of(profiler, "trainer", "forward").calls)
    assert.are.equal(4, row_of(profiler, "data", "waiting for a batch").calls)
  end)

  it("names a fused group by its operators", function()
    local x = etude.randn({ 4, 5 })
    etude.synchronize()
    native.time_launches(true)
    local y = etude.scope(function()
      return x:exp():tanh()
    end)
    etude.synchronize()
    native.time_launches(false)
    local launches, is_fused =
      native.take_launches(), etude.info().device ~= "reference" and not etude.info().eager
    assert.are.same(is_fused and { "exp", "tanh" } or { "exp" }, launches[1].operators)
    assert.are.equal(y:describe(), launches[1].result)
  end)

  it("warns of a trace that it cannot write, and trains on", function()
    local status, stdout, stderr = command.run_source([[
      local etude = require("etude")
      local x = etude.randn({ 8, 1 })
      local data = etude.data.tensors({ input = x, target = x })
      local trainer = etude.Trainer({
        model = etude.Regressor(etude.nn.Linear(1, 1)),
        train_dataloader = etude.data.Loader(data, { batch_size = 1 }),
        max_duration = "1ep",
        profiler = etude.Profiler({ folder = "recipe.lua/traces" }),
      })
      trainer:fit()
      print(trainer.state.timestamp.batch)
    ]])
    assert.are.same({ 0, "8\n" }, { status, stdout })
    assert.matches("the profiler's trace is lost: .*recipe.lua/traces", stderr)
  end)
end)
