---etude.dist: this process's place in a run, and collectives for recipes and callbacks.
local errors = require("etude.errors")
local exchange = require("etude.dist.exchange")
local native = require("etude.native")
local option = require("etude.option")

local dist = {}

local REDUCTION = option.choice({ choices = { "sum", "mean", "max", "min" }, default = "sum" })
local SECONDS = option.number({ above = 0, required = true })
local ACTION = option.func({ required = true })

---Joins the other processes that MPI's launcher has started. `etude run` does that by itself.
function dist.init()
  native.join_ranks()
end

---Sets what a Trainer's `dist_timeout` does, as for slow work before one is made.
---@param seconds number
function dist.set_timeout(seconds)
  native.configure_ranks(option.check("dist.set_timeout", "the seconds", SECONDS, seconds))
end

---This process's number.
---@return integer # From 0.
function dist.rank()
  return (native.place())
end

---How many ranks there are.
---@return integer
function dist.size()
  return (select(2, native.place()))
end

---Its number among those of its machine.
---@return integer # From 0.
function dist.local_rank()
  return (select(3, native.place()))
end

---How many ranks its machine has.
---@return integer
function dist.local_size()
  return (select(4, native.place()))
end

---The number of its machine.
---@return integer # From 0.
function dist.node_rank()
  return (select(5, native.place()))
end

---@param numbers number[]
---@param reduction string
---@return number
local function reduce_numbers(numbers, reduction)
  if reduction ~= "sum" then
    return math[reduction](table.unpack(numbers))
  end
  local sum = 0
  for _, number in ipairs(numbers) do
    sum = sum + number
  end
  return sum
end

---Joins all ranks' values, by default as a sum. A tensor comes back without a gradient, and as
---float32, float64 or int64.
---@generic T: number|etude.Tensor
---@param value T
---@param reduction? "sum"|"mean"|"max"|"min"
---@return T
function dist.all_reduce(value, reduction)
  reduction = option.check("dist.all_reduce", "the reduction", REDUCTION, reduction)
  local kind, total = reduction == "mean" and "sum" or reduction, nil
  if type(value) == "number" then
    total = reduce_numbers(exchange.gather("dist.all_reduce", value), kind)
  elseif native.functions.is_tensor(value) then
    total = native.all_reduce(value, kind)
  else
    errors.fail("dist.all_reduce needs a number or a tensor, but got %s", errors.describe(value))
  end
  return reduction == "mean" and total / dist.size() or total
end

---Lists each rank's value.
---@param value any Plain data and tensors.
---@return any[] values On every rank. Rank 0's is the first.
function dist.gather(value)
  return exchange.gather("dist.gather", value)
end

---Gives every rank the root's value.
---@generic T
---@param value T Plain data and tensors. Only the root's is used.
---@param root? integer 0 by default.
---@return T
function dist.broadcast(value, root)
  local rank = option.integer({ min = 0, max = dist.size() - 1, default = 0 })
  root = option.check("dist.broadcast", "the root", rank, root)
  return exchange.broadcast("dist.broadcast from " .. root, value, root)
end

---Returns when all ranks have come.
function dist.barrier()
  exchange.barrier("dist.barrier")
end

---Calls the function on rank 0. The others wait, and all get its first result.
---@param action function
---@param ... any
---@return any
function dist.on_rank_zero(action, ...)
  option.check("dist.on_rank_zero", "its first argument", ACTION, action)
  return exchange.on_rank_zero("dist.on_rank_zero", action, ...)
end

---The bytes of the tensors that have gone through each kind of collective so far.
---@return { all_reduce: integer, broadcast: integer, all_gather: integer, reduce_scatter: integer }
function dist.traffic()
  local reduced, broadcast, gathered, scattered = native.bytes_communicated()
  return {
    all_reduce = reduced,
    broadcast = broadcast,
    all_gather = gathered,
    reduce_scatter = scattered,
  }
end

return dist
