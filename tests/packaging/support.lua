-- What the specs of installing share. All of them work outside the checkout.
local command = require("support.command")
local path = require("pl.path")
local suite = require("support.suite")
local utils = require("pl.utils")

local PROJECT = suite.root .. "/tests/packaging/project"

local support = {
  build = path.dirname(suite.command),
  project = PROJECT,
  line_recipe = PROJECT .. "/line.lua",
  fitted_line = "2.000 1.000\n",
  build_timeout = 1100,
  it = suite.it_if(not suite.sanitized, "not under sanitizers"),
  it_long = suite.it_if(suite.long and not suite.sanitized, "needs --long, without sanitizers"),
}

function support.shell(line, options)
  return command.output_of({ "sh", "-ec", line }, options)
end

-- The prefix of a copy of this build, which has been moved since it was installed.
function support.install(folder)
  local first, moved = folder.path .. "/first", folder.path .. "/moved"
  command.output_of({ "cmake", "--install", support.build, "--prefix", first })
  assert(os.rename(first, moved))
  return moved
end

-- The folder of libraries under a prefix, which systems name in different ways.
function support.libraries(prefix)
  return path.dirname(command.output_of({ "find", prefix, "-name", "libetude.a" }))
end

-- Builds the user's project in the folder, and returns where its programs are.
function support.build_project(folder, ...)
  folder:write("project/CMakeLists.txt", assert(utils.readfile(PROJECT .. "/CMakeLists.txt.in")))
  local options = { cwd = folder.path .. "/project", timeout = support.build_timeout }
  command.output_of({ "cp", PROJECT .. "/fit.c", PROJECT .. "/own_lua.c", "." }, options)
  command.output_of({ "cmake", "-G", "Ninja", "-B", "build", ... }, options)
  command.output_of({ "cmake", "--build", "build" }, options)
  return options.cwd .. "/build"
end

-- Runs the quickstart in the folder, as the last of these words.
function support.check_quickstart(folder, words, variables)
  local source = (suite.peers and suite.shared .. "/acceptance" or suite.root .. "/scripts/recipes")
  words[#words + 1] =
    folder:write("quickstart.lua", assert(utils.readfile(source .. "/quickstart.lua")))
  local accuracy = command.output_of(words, { cwd = folder.path, env = variables })
  assert(tonumber(accuracy) >= 0.75, "the accuracy is " .. accuracy)
end

return support
