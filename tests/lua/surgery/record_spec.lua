local command = require("support.command")
local etude = require("etude")
local methods = require("lua.surgery.methods")
local small_run = require("support.small_run")
local tables = require("etude.tables")

local nn, option, surgery = etude.nn, etude.option, etude.surgery
local warnings_of = small_run.warnings_of

local function new_model()
  return nn.Sequential({ nn.Sequential({ nn.Conv2d(2, 2, 1), nn.Linear(2, 2) }), nn.Linear(2, 2) })
end

describe("a recorded surgery", function()
  it("changes nothing the second time, on the whole or on a part, and is silent then", function()
    local model = new_model()
    local warnings, counts = warnings_of(function()
      local wrap = methods.wrap
      return { wrap(model[1]), wrap(model), wrap(model), wrap(model[2]) }
    end)
    assert.are.same({ 1, 1, 0, 0 }, counts)
    assert.are.equal("", warnings)
  end)

  it("warns once when nothing matches, and is not recorded then", function()
    local model = nn.Sequential({ nn.ReLU() })
    assert.are.equal("spec_blur has found nothing to change in Sequential", (warnings_of(function()
      methods.blur(model)
    end)))
    assert.are.same({}, surgery.record(model))
  end)

  it("refuses unknown options, and those that are not data", function()
    assert.error_matches(function()
      methods.gate(new_model(), { spred = 1 })
    end, "did you mean 'spread'")
    local apply = surgery.define("spec_function", { act = option.any() }, error)
    assert.error_matches(function()
      apply(new_model(), { act = print })
    end, "spec_function: act is stored with the model, so it must be plain data")
  end)

  it("is listed in order with its path, and replays through JSON to the same weights", function()
    local json = require("dkjson")
    local model, again = new_model(), new_model()
    again:load_state_dict(model:state_dict())
    methods.gate(model[1], { spread = 2.0 })
    methods.wrap(model)
    local record = surgery.record(model)
    assert.are.same({
      { name = "spec_gate", options = { spread = 2 }, path = "0" },
      { name = "spec_wrap", options = {} },
    }, record)

    etude.randn({ 3 })
    record = json.decode(json.encode(record), 1, nil, nil)
    assert.are.same({ "spec_gate", "spec_wrap" }, surgery.replay(again, record))
    assert.are.same({}, surgery.replay(again, record))
    assert.are.equal(methods.names(model), methods.names(again))
    for name, tensor in pairs(again:state_dict()) do
      assert.are.same(model:state_dict()[name]:totable(), tensor:totable())
    end
  end)

  it("keeps the path that a part had then, and leaves out the surgeries that it calls", function()
    local nest = surgery.define("spec_nest", {}, function(model)
      model[1] = nn.Sequential({ model[1] })
      return 1 + methods.wrap(model)
    end)
    local model, again = new_model(), new_model()
    methods.gate(model[1])
    nest(model)
    assert.are.same({ "spec_gate", "spec_nest" }, surgery.replay(again, surgery.record(model)))
    assert.are.equal(methods.names(model), methods.names(again))
  end)

  it("moves no other random draw", function()
    local model = new_model()
    etude.seed(1)
    local expected = etude.random.uniform()
    etude.seed(1)
    methods.gate(model)
    assert.are.equal(expected, etude.random.uniform())
  end)

  it("refuses a record that it cannot follow, before it changes the model", function()
    for message, step in pairs({
      ["'mine', which is not defined here"] = { name = "mine" },
      ["spread must be a number"] = { name = "spec_gate", options = { spread = "wide" } },
      ["step 2 of the surgery record needs name"] = {},
      ["step 2 of the surgery record takes its options in a table"] = 7,
    }) do
      local model = new_model()
      assert.error_matches(function()
        surgery.replay(model, { { name = "spec_blur" }, step })
      end, message)
      assert.are.same({}, surgery.record(model))
    end
    assert.error_matches(function()
      surgery.replay(new_model(), { { name = "spec_blur", path = "body" } })
    end, "applied to 'body', but Sequential has no such module")
  end)
end)

describe("a checkpoint", function()
  local RESUMABLE = { autoresume = true, save_interval = "4ba" }
  local scratch = command.folder_for_each_test()
  local folder
  before_each(function()
    folder = scratch.path .. "/saves"
  end)

  local function at_batch(batch, action)
    return {
      batch_start = function(_, state)
        if state.timestamp.batch == batch then
          action(state.model)
        end
      end,
    }
  end

  local function adapting(options)
    local LoRA = etude.algorithm("LoRA")
    function LoRA.init(_, state)
      etude.lora.apply(state.model, options)
    end
    return LoRA()
  end

  local function check_resumes(callbacks)
    local unbroken = small_run.fit(nil, { callbacks = callbacks })
    for _, batch in ipairs({ 2, 3, 5 }) do
      local options = { autoresume = true, save_interval = batch .. "ba", callbacks = callbacks }
      folder = scratch.path .. "/" .. batch
      small_run.crash_after(batch, folder, options)
      assert.are.same(
        unbroken,
        select(
          2,
          warnings_of(function()
            return small_run.fit(folder, options)
          end)
        )
      )
    end
    return unbroken
  end

  it("resumes to the same bits, before and after surgery in mid-run", function()
    local weights = check_resumes({
      at_batch(2, methods.wrap),
      at_batch(4, function(model)
        etude.lora.apply(model, { dropout = 0.3 })
      end),
    })
    assert.are_not.equal(0, weights["module.4.1.lora_B"][1][1])
  end)

  it("resumes with the parameters that a listener froze and thawed", function()
    local function set(wanted)
      return function(model)
        model.module[1]:requires_grad(wanted)
      end
    end
    assert.are_not.same(
      small_run.fit(),
      check_resumes({ at_batch(1, set(false)), at_batch(4, set(true)) })
    )
  end)

  it("keeps what the run thawed thawed, though the recipe freezes it again", function()
    local function run(saves, options)
      local trainer <close> = small_run.trainer(saves, options)
      trainer.state.model.module[1]:requires_grad(false)
      trainer:fit()
      return small_run.weights(trainer)
    end
    local thaw = at_batch(2, function(model)
      model:requires_grad()
    end)
    assert.error_matches(function()
      run(
        folder,
        tables.merge(
          RESUMABLE,
          { callbacks = { thaw, at_batch(4, function()
            error("stop")
          end) } }
        )
      )
    end, "stop")
    assert.are.same(
      run(nil, { callbacks = thaw }),
      run(folder, tables.merge(RESUMABLE, { callbacks = thaw }))
    )
  end)

  it("leaves alone the flags that only the recipe has set", function()
    small_run.crash_after(4, folder)
    local model = small_run.model()
    model.module[1]:requires_grad(false)
    small_run.fit(nil, { model = model, load_path = folder .. "/latest" })
    assert.is_false(model.module[1].weight:needs_grad())
  end)

  local function loaded(options)
    return warnings_of(function()
      options = tables.merge({ load_path = folder .. "/latest" }, options)
      local trainer <close> = small_run.trainer(nil, options)
      return { weights = small_run.weights(trainer), record = surgery.record(trainer.state.model) }
    end)
  end

  it("applies what the loading run lacks, with a warning, also for weights alone", function()
    local saved = small_run.fit(folder, { algorithms = adapting(), save_weights_only = true })
    local warnings, run = loaded({})
    assert.matches("^the saved model had lora, which this run lacks[^\n]*$", warnings)
    assert.are.same(saved, run.weights)
    assert.are.equal("", (loaded({ algorithms = adapting() })))
  end)

  it("only warns of different arguments", function()
    small_run.fit(folder, { algorithms = adapting({ alpha = 4 }) })
    local warnings, run = loaded({ algorithms = adapting({ alpha = 2 }) })
    assert.matches(
      "^the model was saved with lora{alpha = 4[^\n]*with lora{alpha = 2[^\n]*$",
      warnings
    )
    assert.are.equal(2, run.record[1].options.alpha)
  end)

  it("leaves out what load_exclude_algorithms names", function()
    small_run.fit(folder, { algorithms = adapting() })
    local warnings, run = loaded({
      load_exclude_algorithms = { "LoRA" },
      load_weights_only = true,
      load_strict_model_weights = false,
    })
    assert.are.same({ "", {} }, { warnings, run.record })
  end)

  it("finds a built-in surgery in a recipe that never names it", function()
    small_run.fit(folder, { algorithms = adapting() })
    local source = [[
      local trainer = small_run.trainer(nil, { load_path = %q })
      io.write(trainer.state.model.module[1].lora_A:describe())
    ]]
    local recipe = small_run.recipe(scratch, source:format(folder .. "/latest"))
    local status, output = command.run({ "run", recipe })
    assert.are.same({ 0, "float32[8, 6]" }, { status, output })
  end)
end)
