---`etude run -n` and `--max-restarts`: starts the same command again, under mpirun, and watches it.
local failure = require("etude.cli.failure")
local variable = require("etude.variable")

local launch = {}

local BAD_USAGE, CANNOT_START, SIGNALLED = 2, 127, 128

---The ranks stay on this machine, and share its cores by themselves.
local MPIRUN_FLAGS = "--quiet --allow-run-as-root --oversubscribe --bind-to none "
  .. "--mca pml ob1 --mca btl self,vader"

---@class etude.cli.Launch
---@field words string[]
---@field is_restart boolean
---@field mark? string Tells this command from others, if it may restart.
---@field columns? integer Of the terminal, which mpirun hides from the ranks.

---In the environment, since mpirun would take some of a recipe's arguments for its own.
---@param orders etude.cli.Launch
---@return string
local function encode(orders)
  local fields =
    { orders.is_restart and "1" or "0", tostring(orders.columns or ""), orders.mark or "" }
  for index, word in ipairs(orders.words) do
    fields[index + 3] = word:gsub("%W", function(character)
      return ("_%02x"):format(character:byte())
    end)
  end
  return table.concat(fields, ",") .. ","
end

---@param text string
---@return etude.cli.Launch
function launch.decode(text)
  local fields = {}
  for field in text:gmatch("([^,]*),") do
    fields[#fields + 1] = field:gsub("_(%x%x)", function(digits)
      return string.char(tonumber(digits, 16))
    end)
  end
  return {
    is_restart = fields[1] == "1",
    columns = math.tointeger(fields[2]),
    mark = fields[3] ~= "" and fields[3] or nil,
    words = table.move(fields, 4, #fields, 1, {}),
  }
end

---@param ranks integer
---@param host etude.cli.Host
---@return string[]
local function command_line(ranks, host)
  local own_path = require("etude.native").real_path("/proc/self/exe") or host.command
  local words = {}
  if ranks > 1 then
    local mpirun = ("mpirun %s --host localhost:%d -n %d"):format(MPIRUN_FLAGS, ranks, ranks)
    for word in mpirun:gmatch("%S+") do
      table.insert(words, word)
    end
  end
  table.insert(words, own_path)
  return words
end

---@param options { ranks: integer, max_restarts: integer }
---@param host etude.cli.Host
function launch.supervise(options, host)
  local given_name = variable("RUN_NAME")
  local run_name = options.max_restarts > 0 and (given_name or os.date("run-%Y%m%d-%H%M%S"))
  local orders = { words = host.words, columns = host.terminal_columns() }
  orders.mark = run_name and ("%d+%.6f"):format(os.time(), require("etude").now()) or nil
  if run_name then
    host.set_variable("RUN_NAME", run_name --[[@as string]])
  end
  for restarts = 0, options.max_restarts do
    orders.is_restart = restarts > 0
    host.set_variable("ETUDE_LAUNCH", encode(orders))
    local status, signal = host.supervise(table.unpack(command_line(options.ranks, host)))
    if status == CANNOT_START and options.ranks > 1 then
      failure.fail("-n needs Open MPI's mpirun; on Debian, install openmpi-bin")
    elseif status == 0 then
      return
    elseif signal or status == BAD_USAGE or restarts == options.max_restarts then
      failure.pass_on(signal and SIGNALLED + signal or status)
    end
    local notice = "etude: the run has failed; restart %d of %d\n"
    io.stderr:write(notice:format(restarts + 1, options.max_restarts))
  end
end

return launch
