local command = require("support.command")
local suite = require("support.suite")

local function output_of(source, options)
  local status, stdout, stderr = command.run_source(source, options)
  assert.are.same({ 0, "" }, { status, stderr })
  return stdout
end

local function error_of(source)
  local status, _, stderr = command.run_source(source)
  assert.are.equal(1, status, stderr)
  return stderr
end

-- Runs a recipe inside a line of bash, where it is called RUN.
local function in_shell(line, source)
  local folder <close> = command.temporary_folder()
  folder:write("recipe.lua", source)
  local prefix = ("RUN() { %s run recipe.lua; }; "):format(command.quote(suite.command))
  return command.execute({ "bash", "-o", "pipefail", "-c", prefix .. line }, { cwd = folder.path })
end

describe("etude run", function()
  it("prints nothing for an empty recipe", function()
    assert.are.equal("", output_of(""))
  end)

  it("passes on every word after the recipe", function()
    local source = [[print(arg[0], table.concat(arg, "|"), table.concat({ ... }, "|"))]]
    local arguments = { "--help", "--seed", "", "--", "a b", "-x" }
    local words = "--help|--seed||--|a b|-x"
    for _, flags in ipairs({ {}, { "--seed", "1" }, { "--seed=1" }, { "--seed", "1", "--" } }) do
      local printed = output_of(source, { flags = flags, arguments = arguments })
      assert.are.equal(("recipe.lua\t%s\t%s\n"):format(words, words), printed)
    end
  end)

  for _, name in ipairs({ "my work", "why?;" }) do
    it("finds modules beside a recipe in the folder " .. name, function()
      local folder <close> = command.temporary_folder()
      folder:write(name .. "/parts/net.lua", "return 'found'")
      local recipe = folder:write(name .. "/train.lua", "print((require('parts.net')))")
      assert.are.same({ 0, "found\n", "" }, { command.run({ "run", recipe }, { cwd = "/" }) })
    end)
  end

  it("seeds tensors and math.random, with 0 by default", function()
    local source = [[print(math.random(1 << 40), require("etude").randn({ 1 }):item())]]
    local default = output_of(source)
    assert.are.equal(default, output_of(source, { flags = { "--seed", "0" } }))

    local other = output_of(source, { flags = { "--seed", "1" } })
    assert.are_not.equal(default:match("^%S+"), other:match("^%S+"))
    assert.are_not.equal(default:match("\t.*"), other:match("\t.*"))
  end)

  it("prefers its flags to the environment", function()
    local source = [[local info = require("etude").info() print(info.device, info.threads)]]
    local env = { ETUDE_DEVICE = "reference", ETUDE_THREADS = "2" }
    local flags = { "--device", "cpu", "--threads", "3" }
    assert.are.equal("cpu\t3\n", output_of(source, { env = env, flags = flags }))
  end)

  it("closes the state, so that finalizers run", function()
    local source = [[kept = setmetatable({}, { __gc = function() print("closed") end })]]
    assert.are.equal("closed\n", output_of(source))
  end)

  it("keeps the status that a recipe gives to os.exit", function()
    assert.are.equal(7, (command.run_source("os.exit(7, true)")))
  end)

  it("reads a byte-order mark, a #! line and CRLF, and counts lines rightly", function()
    local source = "\xEF\xBB\xBF#!/usr/bin/env etude\r\n\r\nerror('here')\r\n"
    assert.are.equal("etude: recipe.lua:3: here\n", error_of(source))
  end)

  it("reads a recipe from a pipe", function()
    local line = ("echo 'print(1)' | %s run /dev/stdin"):format(command.quote(suite.command))
    assert.are.same({ 0, "1\n", "" }, { in_shell(line, "") })
  end)

  it("names an encoding that it cannot read", function()
    assert.matches("saved as UTF%-16", error_of("\xFF\xFEx\0=\0001\0"))
    assert.matches("not Lua source", error_of(string.dump(function() end)))
  end)
end)

describe("an error in a recipe", function()
  it("is one line if it is in the syntax", function()
    assert.matches("^etude: recipe.lua:2: [^\n]* near '='\n$", error_of("\nlocal = 1"))
  end)

  it("shows the user's frames only", function()
    local stderr = error_of([[
      local function build()
        require("etude").nn.Lineer(1, 1)
      end
      build()]])
    assert.matches("^etude: recipe.lua:2: [^\n]*did you mean 'Linear'", stderr)
    assert.are.equal(
      "\nstack traceback:\n  recipe.lua:2: in local 'build'\n  recipe.lua:4: in main chunk\n",
      stderr:match("\n.*")
    )
  end)

  it("has one message and one traceback after crossing the trainer", function()
    local stderr = error_of([[
      local etude = require("etude")
      local callback = {}
      function callback.fit_start() error("from the callback") end
      local ones = etude.ones({ 2, 1 })
      local rows = etude.data.tensors({ input = ones, target = ones })
      local trainer = etude.Trainer({
        model = etude.Regressor(etude.nn.Linear(1, 1)), callbacks = { callback },
        max_duration = "1ep",
        train_dataloader = etude.data.Loader(rows, { batch_size = 2 }),
      })
      trainer:fit()]])
    local frames = "\n  recipe.lua:3: [^\n]+\n  recipe.lua:11: [^\n]+\n"
    assert.matches(
      "^etude: recipe.lua:3: from the callback\nstack traceback:" .. frames .. "$",
      stderr
    )
  end)

  it("stays short when the stack overflows", function()
    local stderr = error_of("local function dive() return 1 + dive() end\ndive()")
    assert.matches("stack overflow", stderr)
    assert.is_true(select(2, stderr:gsub("\n", "")) <= 11, stderr)
  end)

  it("is described when it is not a string", function()
    assert.matches("a table value", error_of("error({})"))
    assert.matches("a nil value", error_of("error()"))
    local raise = "error(setmetatable({}, { __tostring = function() return 'mine' end }))"
    assert.matches("^etude: mine\n", error_of(raise))
  end)
end)

describe("output that cannot be written", function()
  it("ends the command quietly if the reader has gone", function()
    local SIGPIPE = 13
    local line = "env --default-signal=PIPE %s run recipe.lua | head -n 1"
    local result =
      { in_shell(line:format(command.quote(suite.command)), "for i = 1, 1e7 do print(i) end") }
    assert.are.same({ 128 + SIGPIPE, "1\n", "" }, result)
  end)

  it("fails if the disk is full", function()
    local expected = { 1, "", "etude: could not write to standard output\n" }
    assert.are.same(expected, { in_shell("RUN >/dev/full", "print(1)") })
  end)

  it("stays out of the recipe's files if the stream is closed", function()
    local source = [[local file <close> = io.open("saved", "w") file:write("mine") print(1)]]
    local _, stdout = in_shell("RUN >&-; echo $?; cat saved", source)
    assert.are.equal("1\nmine", stdout)
  end)
end)
