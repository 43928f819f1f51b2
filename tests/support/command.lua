-- Runs programs as a user would, above all the built `etude`. Each function that runs one returns
-- its exit status (128 + the signal if one ended it), its standard output and its standard error.
--
-- Their options:
--   env      variables to set, or to remove with false
--   cwd      the folder to run in
--   stdin    text to read
--   timeout  seconds after which the program is killed and the test fails
local dir = require("pl.dir")
local suite = require("support.suite")
local utils = require("pl.utils")

local command = {}

local DEFAULT_TIMEOUT = suite.sanitized and 600 or 120
local TIMED_OUT = 124

function command.quote(word)
  return "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
end

local function quote_all(words)
  local quoted = {}
  for index, word in ipairs(words) do
    quoted[index] = command.quote(word)
  end
  return table.concat(quoted, " ")
end

local Folder = {}
Folder.__index = Folder

-- Returns the file's path.
function Folder:write(name, text)
  local file = self.path .. "/" .. name
  assert(dir.makepath(file:match("^(.*)/")))
  assert(utils.writefile(file, text, true))
  return file
end

function Folder:read(name)
  return (assert(utils.readfile(self.path .. "/" .. name, true)))
end

function Folder:remove()
  assert(os.execute("rm -rf " .. command.quote(self.path)))
end
Folder.__close = Folder.remove

-- A new empty folder: `local folder <close> = command.temporary_folder()`, or call folder:remove().
function command.temporary_folder()
  local mktemp <close> = assert(io.popen("mktemp -d -t etude-test.XXXXXXXX"))
  return setmetatable({ path = assert(mktemp:read("l")) }, Folder)
end

-- In a spec or a `describe`: a folder whose `path` is a new and empty one during each test there.
function command.folder_for_each_test()
  local busted, folder = require("busted"), setmetatable({}, Folder)
  busted.before_each(function()
    folder.path = command.temporary_folder().path
  end)
  busted.after_each(function()
    folder:remove()
  end)
  return folder
end

local function environment_words(variables)
  local words = { "env" }
  for name, value in pairs(variables) do
    if value then
      words[#words + 1] = name .. "=" .. value
    else
      table.insert(words, 2, "--unset=" .. name)
    end
  end
  return words
end

-- Runs any program: words[1], with the rest as its arguments.
function command.execute(words, options)
  options = options or {}
  local streams <close> = command.temporary_folder()
  local timeout = options.timeout or DEFAULT_TIMEOUT
  local line = ("cd %s && timeout --kill-after=5 %s %s %s <%s >%s 2>%s"):format(
    command.quote(options.cwd or "."),
    timeout,
    quote_all(environment_words(options.env or {})),
    quote_all(words),
    command.quote(streams:write("in", options.stdin or "")),
    command.quote(streams:write("out", "")),
    command.quote(streams:write("err", ""))
  )
  local _, ending, code = os.execute(line)
  local stdout, stderr = streams:read("out"), streams:read("err")
  if code == TIMED_OUT then
    error(("%s took more than %s s\n%s"):format(quote_all(words), timeout, stderr), 2)
  end
  return ending == "signal" and 128 + code or code, stdout, stderr
end

-- Returns only the standard output of a program, which must succeed.
function command.output_of(words, options)
  local status, stdout, stderr = command.execute(words, options)
  if status ~= 0 then
    error(("%s gave %d:\n%s%s"):format(quote_all(words), status, stdout, stderr), 2)
  end
  return stdout
end

-- Runs `etude` with a list of arguments.
function command.run(arguments, options)
  return command.execute({ suite.command, table.unpack(arguments) }, options)
end

-- Runs `etude run FLAG... recipe.lua ARGUMENT...` on Lua source, in a folder of its own.
-- The lists are the further options `flags` and `arguments`.
function command.run_source(source, options)
  options = options or {}
  local folder <close> = command.temporary_folder()
  local recipe = folder:write("recipe.lua", source)
  local words = { "run", table.unpack(options.flags or {}) }
  words[#words + 1] = options.cwd and recipe or "recipe.lua"
  table.move(options.arguments or {}, 1, #(options.arguments or {}), #words + 1, words)
  return command.run(
    words,
    setmetatable({ cwd = options.cwd or folder.path }, { __index = options })
  )
end

return command
