---The command as one rank of several.
local ranks = {}

---What Open MPI's launcher, MPICH's and Slurm's srun set.
local SIZE_VARIABLES = { "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS" }

---A command that a rank runs inherits those, but is no rank.
local BELOW_A_RANK = "ETUDE_BELOW_A_RANK"

local has_joined = false

---@return integer
local function expected_size()
  for _, name in ipairs(SIZE_VARIABLES) do
    local size = math.tointeger(os.getenv(name) or "")
    if size then
      return size
    end
  end
  return 1
end

---Leaving without a word would count as a crash.
local function make_exit_orderly()
  local exit = os.exit
  rawset(os, "exit", function(status)
    if status ~= nil and status ~= true and status ~= 0 then
      require("etude.native").break_run("it has called os.exit")
    end
    exit(status, true)
  end)
end

---Joins the others, if a launcher has started several processes.
---@param etude etude
---@param host etude.cli.Host
function ranks.join(etude, host)
  local expected = expected_size()
  if expected == 1 or os.getenv(BELOW_A_RANK) then
    return
  end
  host.set_variable(BELOW_A_RANK, "1")
  host.heed_user_signal()
  etude.dist.init()
  if etude.dist.size() ~= expected then
    local problem = "%d processes were started, but MPI joins %d; with srun, add --mpi=pmix"
    error(problem:format(expected, etude.dist.size()), 0)
  end
  has_joined = true
  make_exit_orderly()
end

---A recipe may have caught an error that has broken the run.
function ranks.finish()
  if has_joined then
    require("etude.dist.exchange").barrier("the end of the recipe")
  end
end

---@return boolean # True in a single process too.
function ranks.is_first()
  return not has_joined or require("etude").dist.rank() == 0
end

---Ends the run on all ranks.
---@param message string
---@return string? message To show; nil if another rank has failed first.
function ranks.claim(message)
  if not has_joined then
    return message
  end
  local is_first = require("etude.native").break_run(message)
  return is_first and ("rank %d: %s"):format(require("etude").dist.rank(), message) or nil
end

return ranks
