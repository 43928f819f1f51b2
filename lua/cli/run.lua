---`etude run`: runs a recipe as the stock interpreter runs a script.
local engine = require("etude.cli.engine")
local failure = require("etude.cli.failure")
local launch = require("etude.cli.launch")
local ranks = require("etude.cli.ranks")

local run = { summary = "Run a recipe." }

local TAKES_VALUE = {}
for flag in ("-n --ranks --max-restarts --device --threads --seed --trial"):gmatch("%S+") do
  TAKES_VALUE[flag] = true
end

---@param parser table
function run.declare(parser)
  parser:argument("recipe", "A Lua file."):argname("RECIPE.lua")
  parser
    :argument("arguments", "Passed to the recipe as they are, in `arg` and `...`.")
    :argname("ARG")
    :args("*")
  parser
    :option("-n --ranks", "Processes to train in, on this machine.", "1")
    :argname("N")
    :convert(engine.whole_number("-n", 1))
  parser
    :option("--max-restarts", "How often to go on from the last checkpoint after a failure.", "0")
    :argname("N")
    :convert(engine.whole_number("--max-restarts", 0))
  engine.declare(parser)
  parser
    :option("--seed", "Fixes the weights and every other random choice.", "0")
    :argname("S")
    :convert(engine.whole_number("--seed", 0))
  parser:flag("--dry-run", "Train a few batches, and show the first fit's size, memory and time.")
  parser:option("--trial", "The folder in which `etude compare` asks for a run."):hidden(true)
end

---Ends our options at the recipe, so that flags after it are the recipe's own.
---@param words string[]
---@return string[]
function run.protect(words)
  local position = 2
  while words[position] and words[position]:find("^%-.") and words[position] ~= "--" do
    position = position + (TAKES_VALUE[words[position]] and 2 or 1)
  end
  local protected = table.move(words, 1, #words, 1, {})
  if words[position] and words[position] ~= "--" then
    table.insert(protected, position, "--")
  end
  return protected
end

---@param path string
---@return string
local function read(path)
  local file <close>, open_problem = io.open(path, "rb")
  if not file then
    failure.usage("cannot open the recipe " .. open_problem)
  end
  ---@cast file -nil
  local source, read_problem = file:read("a")
  if not source then
    failure.usage(("cannot read the recipe %s: %s"):format(path, read_problem))
  end
  return source
end

---@param path string
---@return function
local function compile(path)
  local source = read(path)
  if source:find("^\xFF\xFE") or source:find("^\xFE\xFF") then
    error(path .. " is saved as UTF-16; save it as UTF-8", 0)
  elseif source:find("^\27") then
    error(path .. " is not Lua source text", 0)
  end

  source = source:gsub("^\xEF\xBB\xBF", ""):gsub("^#[^\r\n]*", "")
  local recipe, problem = load(source, "@" .. path, "t")
  return recipe or error(problem, 0)
end

---Lets the recipe `require` the files beside it.
---@param path string
local function search_beside(path)
  local folder = path:match("^(.*)/") or "."
  if not folder:find("[;?]") then
    package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(folder, folder, package.path)
    return
  end

  -- package.path cannot spell these characters.
  table.insert(package.searchers, function(name)
    local stem = folder .. "/" .. name:gsub("%.", "/")
    for _, file in ipairs({ stem .. ".lua", stem .. "/init.lua" }) do
      local found <close> = io.open(file)
      if found then
        return compile(file), file
      end
    end
    return ("no file '%s.lua'"):format(stem)
  end)
end

---@param host etude.cli.Host
local function set_defaults(host)
  local defaults = require("etude.trainer.defaults")
  defaults.progress_bar = ranks.is_first()
  defaults.terminal_columns = host.terminal_columns
  if host.launch then
    local orders = launch.decode(host.launch)
    host.heed_user_signal()
    defaults.is_restart, defaults.launch = orders.is_restart, orders.mark
    function defaults.terminal_columns()
      return orders.columns
    end
  end
end

---@class etude.cli.RunOptions
---@field recipe string
---@field arguments string[]
---@field ranks integer
---@field max_restarts integer
---@field seed integer
---@field dry_run? boolean
---@field trial? string

---@param options etude.cli.RunOptions
---@param host etude.cli.Host
function run.execute(options, host)
  local is_supervised = options.ranks > 1 or options.max_restarts > 0
  if is_supervised and options.dry_run then
    failure.usage("--dry-run measures one process, so leave out -n and --max-restarts")
  elseif is_supervised and not host.launch then
    engine.start({})
    compile(options.recipe) -- which no restart would mend
    return launch.supervise(options, host)
  end

  ranks.join(engine.start({}), host) -- first, so that only one rank reports a wrong option
  local etude = engine.start(options)
  local recipe = compile(options.recipe)
  etude.seed(options.seed)
  set_defaults(host)

  local arguments = options.arguments
  search_beside(options.recipe)
  _G.arg = table.move(arguments, 1, #arguments, 1, { [-1] = host.command, [0] = options.recipe })
  if options.dry_run then
    return require("etude.cli.dry_run").run(recipe, arguments, host)
  elseif options.trial then
    require("etude.cli.compare.trial").prepare(options.trial, options.recipe)
  end
  return recipe(table.unpack(arguments)) -- or a traceback would show our name for it
end

return run
