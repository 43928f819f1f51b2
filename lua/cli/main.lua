---Parses the command line, runs one command, and turns its outcome into an exit status.
local failure = require("etude.cli.failure")
local ranks = require("etude.cli.ranks")
local signals = require("etude.cli.signals")

---What main.c provides.
---@class etude.cli.Host
---@field command string The path by which this program was started.
---@field version string
---@field terminal_columns fun(): integer? The width of standard error, if that is a terminal.
---@field peak_memory_bytes fun(): integer
---@field hold_signals fun(held: boolean) While held, a first SIGTERM or SIGINT is only noted.
---@field pending_signal fun(): integer?
---@field heed_user_signal fun() Has SIGUSR1 count as those two do.
---@field launch? string Set if `etude run` has started this process: see launch.lua.
---@field words string[] The command line.
---@field set_variable fun(name: string, value: string) Only while there is one thread.
---@field supervise fun(...: string): integer, integer? See process.h.
---@field run_process fun(log: string, ...: string): integer See process.h.

---@class etude.cli.Command
---@field summary string
---@field declare? fun(parser: table) Adds the command's arguments and options.
---@field protect? fun(words: string[]): string[] Rewrites the command line before it is parsed.
---@field execute fun(options: table, host: etude.cli.Host)

---Each is the module of that name in this folder.
local COMMANDS = {
  "run",
  "predict",
  "generate",
  "export",
  "bench",
  "convert",
  "inspect",
  "report",
  "compare",
  "info",
}

local HELP_WIDTH = 80

---@param name string
---@return etude.cli.Command
local function command_named(name)
  return (require("etude.cli." .. name))
end

---@param host etude.cli.Host
---@return table
local function new_parser(host)
  local found, argparse = pcall(require, "argparse")
  if not found then
    error("the command needs argparse for Lua 5.4: install lua-argparse, or the rock argparse", 0)
  end

  ---@param parser table
  local function add_shared_behaviour(parser)
    parser:help_max_width(HELP_WIDTH):usage_max_width(HELP_WIDTH)
    parser:flag("--version", "Show the version and exit."):action(function()
      print("etude " .. host.version)
      os.exit(true, true)
    end)
    function parser:error(message)
      failure.usage(("%s\n\n%s"):format(message, self:get_usage()))
    end
  end

  local parser = argparse("etude", "Trains neural networks from Lua recipes.")
  parser:command_target("command"):epilog("For a command's options, run: etude COMMAND --help")
  add_shared_behaviour(parser)
  for _, name in ipairs(COMMANDS) do
    local command = command_named(name)
    local subparser = parser:command(name, command.summary)
    add_shared_behaviour(subparser)
    if command.declare then
      command.declare(subparser)
    end
  end
  return parser
end

---@param words string[]
---@param host etude.cli.Host
local function dispatch(words, host)
  local first = words[1] or ""
  if first:find("%.lua$") then
    failure.usage("to run a recipe, write: etude run " .. first)
  end
  for _, name in ipairs(COMMANDS) do
    local protect = name == first and command_named(name).protect
    words = protect and protect(words) or words
  end

  local options = new_parser(host):parse(words)
  command_named(options.command).execute(options, host)
  ranks.finish()
end

---@param words string[] The command line, without the program's name.
---@param host etude.cli.Host
---@return integer status
return function(words, host)
  host.words = host.launch and require("etude.cli.launch").decode(host.launch).words or words
  local report_signal = signals.watch(host)
  local done, problem = xpcall(dispatch, failure.capture, host.words, host)
  return report_signal() or done and 0 or failure.report(problem)
end
