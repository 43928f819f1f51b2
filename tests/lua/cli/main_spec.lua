local command = require("support.command")

describe("etude", function()
  for _, name in ipairs({ "", "run", "bench", "info" }) do
    local function with(flag)
      return name == "" and { flag } or { name, flag }
    end

    it(name .. " --help prints its usage, even if the environment is wrong", function()
      local status, stdout, stderr = command.run(with("--help"), { env = { ETUDE_THREADS = "x" } })
      assert.are.same({ 0, "" }, { status, stderr })
      assert.matches("^Usage: etude " .. name, stdout)
    end)

    it(name .. " --version prints the version", function()
      local expected = "etude " .. require("etude").info().version .. "\n"
      assert.are.same({ 0, expected, "" }, { command.run(with("--version")) })
    end)
  end

  for _, case in ipairs({
    { {}, "a command is required" },
    { { "rnu" }, "Did you mean 'run'?" },
    { { "train.lua" }, "etude run train.lua" },
    { { "run" }, "missing argument 'recipe'" },
    { { "run", "--thread", "2", "a.lua" }, "Did you mean '--threads'?" },
    { { "run", "--threads", "0", "a.lua" }, "--threads must be a whole number" },
    { { "run", "--threads", "5000", "a.lua" }, "must be from 1 to 1024" },
    { { "run", "--seed", "1.5", "a.lua" }, "--seed must be a whole number" },
    { { "run", "--seed", "99999999999999999999", "a.lua" }, "--seed must be a whole number" },
    { { "run", "--device", "abacus", "a.lua" }, "no device 'abacus'" },
    { { "run", "absent.lua" }, "absent.lua: No such file or directory" },
    { { "run", "/" }, "/: Is a directory" },
    { { "bench", "gpt" }, "'gpt2', 'mlp', 'mnist'" },
    { { "bench", "mlp", "--seconds", "0" }, "--seconds must be a number above 0" },
    { { "bench", "mlp", "--precision", "fp8" }, "must be one of" },
    { { "info" }, "ETUDE_THREADS is 'many'", env = { ETUDE_THREADS = "many" } },
    { { "run", "a.lua" }, "no device 'abacus'", env = { ETUDE_DEVICE = "abacus" } },
  }) do
    it(("refuses `%s` with status 2"):format(table.concat(case[1], " ")), function()
      local status, stdout, stderr = command.run(case[1], { env = case.env })
      assert.are.same({ 2, "" }, { status, stdout })
      assert.matches(case[2], stderr, 1, true)
      assert.does_not_match("traceback", stderr)
    end)
  end

  it("says what to install when argparse is missing", function()
    local status, _, stderr = command.run({ "info" }, { env = { LUA_PATH_5_4 = "/absent/?.lua" } })
    assert.are.equal(1, status)
    assert.matches("install lua-argparse", stderr, 1, true)
  end)

  it("info shows what its flags choose", function()
    local status, stdout = command.run({ "info", "--threads", "3", "--device", "cpu" })
    assert.are.equal(0, status)
    assert.matches("\ndevice: +cpu\n", stdout)
    assert.matches("\nthreads: +3\n", stdout)
  end)
end)
