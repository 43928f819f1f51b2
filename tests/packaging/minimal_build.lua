-- Specs that hold for the minimal build alone, so its own command runs them:
-- build/minimal/etude run tests/support/run_specs.lua tests/packaging/minimal_build.lua
local command = require("support.command")
local etude = require("etude")
local path = require("pl.path")
local support = require("packaging.support")

local LIBRARY = support.build .. "/libetude.so"
local MOST_BYTES = 2000000

describe("the minimal build", function()
  it("is under 2 MB, stripped", function()
    local folder <close> = command.temporary_folder()
    command.output_of({ "strip", "-o", folder.path .. "/stripped", LIBRARY })
    local bytes = path.getsize(folder.path .. "/stripped")
    print(("libetude.so has %d bytes"):format(bytes))
    assert.is_true(bytes < MOST_BYTES)
  end)

  it("needs only Lua and Jansson beside the C library", function()
    local others = {}
    for name in command.output_of({ "objdump", "-p", LIBRARY }):gmatch("NEEDED +lib(%a+)") do
      others[#others + 1] = name ~= "c" and name ~= "m" and name or nil
    end
    table.sort(others)
    assert.are.same({ "jansson", "lua" }, others)
  end)

  it("keeps the vector kernels", function()
    local symbols = command.output_of({ "nm", LIBRARY })
    local is_x86 = command.output_of({ "uname", "-m" }) == "x86_64\n"
    for _, set in ipairs(is_x86 and { "baseline", "avx2", "avx512" } or { "baseline" }) do
      assert.is_truthy(symbols:find(" etude_" .. set .. "_multiply\n"), set)
    end
  end)

  it("trains, and saves and loads a checkpoint and a model folder", function()
    local folder <close> = command.temporary_folder()
    local input = etude.tensor({ { -1 }, { 1 } }, "float32")
    local samples = etude.data.tensors({ input = input, target = input * 2 + 1 })
    local function new_trainer()
      return etude.Trainer({
        model = etude.Regressor(etude.nn.Linear(1, 1)),
        train_dataloader = etude.data.Loader(samples, { batch_size = 2 }),
        optimizers = etude.optim.SGD({ lr = 0.25 }),
        max_duration = "30ba",
        run_name = "line",
        save_folder = folder.path .. "/run",
        save_interval = "30ba",
        autoresume = true,
      })
    end
    local trained = new_trainer()
    trained:fit()
    trained:close()
    local resumed <close> = new_trainer()
    assert.are.equal(30, resumed.state.timestamp.batch)

    etude.save_model(folder.path .. "/line", resumed.state.model, { example = { input = input } })
    local answers = etude.load_model(folder.path .. "/line"):predict(input * 3)
    assert.is_near(2 * 3 + 1, answers:totable()[2][1], 1e-3)
  end)
end)
