local command = require("support.command")
local etude = require("etude")
local path = require("pl.path")
local suite = require("support.suite")
local utils = require("pl.utils")

local BUILD = path.dirname(suite.command)
local PROGRAMS = BUILD .. "/tests/scripts/embedding/"
local SOURCES = suite.root .. "/scripts/embedding/"

local function run(name, ...)
  return command.execute({ PROGRAMS .. "examples/" .. name, ... })
end

local it_unless_sanitized = suite.it_if(not suite.sanitized, "not under sanitizers")

describe("the smallest host", function()
  it("fits y = 2x + 1", function()
    assert.are.same({ 0, "f(10) = 21.00\n", "" }, { run("smallest") })
  end)

  it("is the one in the guide", function()
    local guide = assert(utils.readfile(suite.root .. "/docs/embedding.md"))
    local source = assert(utils.readfile(SOURCES .. "smallest.c"))
    assert.are.equal(source:match("#include.*"), guide:match("```c\n(.-)```"))
  end)
end)

describe("the controller", function()
  local function errors_in(output)
    local errors = {}
    for size in output:gmatch("off by (%S+)") do
      errors[#errors + 1] = tonumber(size)
    end
    return errors
  end

  it("learns its pendulum", function()
    local status, stdout, stderr = run("controller", SOURCES .. "controller.lua", "960", "300")
    assert.are.same({ 0, "" }, { status, stderr })
    local errors = errors_in(stdout)
    assert.are.equal(8, #errors)
    assert.is_true(errors[8] < 0.3, stdout) -- a guess of 0 is off by about 1.6
  end)

  it("keeps ticking after its recipe fails", function()
    local folder <close> = command.temporary_folder()
    local recipe = assert(utils.readfile(SOURCES .. "controller.lua")):gsub(
      "Trainer%({",
      "%0 callbacks = { { fit_start = function() io.open('x') end } },"
    )
    local status, stdout, stderr = run("controller", folder:write("bad.lua", recipe), "240", "300")
    assert.are.same({ 0, 2 }, { status, #errors_in(stdout) })
    assert.matches("bad.lua:5: a restricted recipe cannot use io.open", stderr)
  end)
end)

describe("a host with its own Lua", function()
  -- The sum of 2 * (0 - 1.5 * v) * v over 1, 2 and 3.
  local ANSWER = "the gradient is -42\n"

  local function build_and_run(source, flags)
    local folder <close> = command.temporary_folder()
    local line = "${CC:-cc} -o %s/host %s -I lua/host -I engine/include -I kernels/include %s -lm"
    line = line:format(command.quote(folder.path), source, flags)
    local linking = (" -L %s -Wl,-rpath,%s -letude"):format(
      command.quote(BUILD),
      command.quote(BUILD)
    )
    command.output_of({ "sh", "-ec", line .. linking }, { cwd = suite.root })
    return command.output_of({ folder.path .. "/host" })
  end

  it("shares its state", function()
    assert.are.same({ 0, ANSWER, "" }, { run("own_lua") })
  end)

  it_unless_sanitized("may link its Lua statically", function()
    local flags = "$(pkg-config --cflags lua5.4) -l:liblua5.4.a -Wl,-E"
    assert.are.equal(ANSWER, build_and_run("scripts/embedding/own_lua.c", flags))
  end)

  it_unless_sanitized("row 39: may have another version, whose names are the same", function()
    local function output_with(library)
      local source = "-x c tests/scripts/embedding/older_lua.c.in -x none"
      return build_and_run(source, "$(pkg-config --cflags lua5.1) " .. library)
    end
    local both_work = "Lua 5.1\nLua 5.4\nLua 5.1\n"
    assert.are.equal(both_work, output_with("-llua5.1"))
    assert.are.equal(both_work, output_with("-l:liblua5.1.a -Wl,--exclude-libs,ALL"))
    assert.matches("^Lua 5.1\n[^\n]*another Lua.*\nLua 5.1\n$", output_with("-l:liblua5.1.a"))
  end)
end)

suite.it_with_images("the classifier names photos", function()
  local folder <close> = command.temporary_folder()
  local nn, T = etude.nn, etude.data.transforms
  local function photo(name, colour)
    local file = ("%s/photos/%s/1.png"):format(folder.path, name)
    etude.save_image(etude.tensor(colour):reshape(3, 1, 1):expand({ 3, 9, 12 }), file)
    return file
  end
  local red, blue = photo("red", { 1.0, 0.0, 0.0 }), photo("blue", { 0.0, 0.0, 1.0 })
  local photos =
    etude.data.ImageFolder(folder.path .. "/photos", { transform = { T.Resize({ 1, 1 }) } })
  local layer = nn.Linear(3, 2, { bias = false })
  layer.weight:detach():copy_(etude.tensor({ { 0.0, 0.0, 1.0 }, { 2.0, 0.0, 0.0 } }))
  local model = folder.path .. "/model"
  etude.save_model(model, nn.Sequential({ nn.Flatten(), layer }), { dataset = photos })

  local text = folder:write("notes.txt", "no photo")
  local status, stdout, stderr = run("photos", model, red, text, blue)
  assert.are.equal(1, status)
  -- The logistic function of 2 and of 1.
  assert.are.equal(("%s: red 0.881\n%s: blue 0.731\n"):format(red, blue), stdout)
  assert.matches("notes.txt: ", stderr)
end)

it("the benchmark of latency runs", function()
  assert.matches(
    "^100 ticks",
    command.output_of({ PROGRAMS .. "latency", "0.1", "1000", "flat-out" })
  )
end)
