---A workload's dealings with the other ranks: equal weights, shares of batches, and sums.
local class = require("etude.class")
local etude = require("etude")
local exchange = require("etude.dist.exchange")
local loaders = require("etude.trainer.loaders")
local members = require("etude.nn.members")
local microbatches = require("etude.trainer.microbatches")
local native = require("etude.native")
local tables = require("etude.tables")

local FILLER_ROWS = 2 -- a batch norm refuses one

---@class etude.Team: etude.Object
---@field is_idle? boolean This rank has no share of the batch, and holds a filler.
---@field first_row integer Of its share, from 0.
---@field revision? integer The count of surgeries when the weights were last made equal.
---@field model? etude.Model The one that they were of.
---@overload fun(workload: etude.Workload): etude.Team
local Team = class.new("Team")

---@param workload etude.Workload
function Team:init(workload)
  self.workload, self.first_row = workload, 0
  self:configure()
  local own = { workload.run_name, native.get_seed(), workload.logger.has_metric_readers }
  local first = exchange.broadcast("the making of a Trainer", own)
  workload.run_name, workload.seed = first[1], workload.seed and first[2]
  if first[2] ~= native.get_seed() then
    native.set_seed(first[2])
  end
  workload.logger.has_metric_readers = first[3] -- since listeners compute by it
end

---These are the engine's, and another Trainer may have set its own.
function Team:configure()
  local options = self.workload.options
  native.configure_ranks(options.dist_timeout, options.parallelism_config.min_num_params)
end

---@param tensors etude.Tensor[]
local function take_rank_zeros(tensors)
  for _, tensor in ipairs(tensors) do
    native.broadcast_in_place(tensor)
  end
  native.functions.flush()
end

---Without synchronized batch norm, each rank has had running statistics of its own.
function Team:equalize_buffers()
  take_rank_zeros(self.workload.model:buffers())
end

---@param model etude.Module
---@param wanted boolean
---@return boolean has_synchronized_norms
local function synchronize_norms(model, wanted)
  local nn, found = etude.nn, false
  for _, module in ipairs(model:modules()) do
    if class.is_instance(module, nn.BatchNorm1d) or class.is_instance(module, nn.BatchNorm2d) then
      local norm = module --[[@as etude.nn.BatchNorm]]
      norm.sync = norm.sync or wanted
      found = found or norm.sync
    end
  end
  return found
end

---Gives all ranks rank 0's model, and tells the loop how to share the work on it.
function Team:equalize()
  local workload = self.workload
  local config = workload.options.parallelism_config
  local postpones = synchronize_norms(workload.model, config.sync_batch_norm)
  workload.loop:set_parallelism(config.strategy, config.reduce_dtype == "bfloat16", postpones)
  take_rank_zeros(workload.model:parameters())
  self:equalize_buffers()
  self.model, self.revision = workload.model, members.revision
end

---For a loader that gives every rank the whole batch. It cuts as data.Loader does.
---@param batch etude.Batch
---@return etude.Batch?
local function own_share(batch)
  local rank, size = native.place()
  local rows = loaders.count_rows(batch)
  local even, rest = rows // size, rows % size
  local count = even + (rank < rest and 1 or 0)
  return count > 0 and microbatches.cut(batch, rows, rank * even + math.min(rank, rest) + 1, count)
    or nil
end

---A rank without a share goes through the same events and collectives, on rows that it is lent.
---@param batch? etude.Batch
---@param lender integer
---@return etude.Batch
local function with_filler(batch, lender)
  local rows = batch and loaders.count_rows(batch) or 0
  local lent = batch and microbatches.cut(batch, rows, 1, math.min(rows, FILLER_ROWS))
  local filler = exchange.broadcast("a batch that leaves a rank no rows", lent, lender)
  return batch or filler --[[@as etude.Batch]]
end

---@param batch? etude.Batch From this rank's loader.
---@return etude.Batch? own Nil if no rank has any.
---@return integer samples Of all ranks.
---@return integer tokens
function Team:fetch(batch)
  local workload, rank = self.workload, native.place()
  if batch ~= nil and not workload.pass.is_divided then
    loaders.count(batch, workload.options) -- which refuses what is no batch
    batch = own_share(batch)
  end
  local own = batch ~= nil and { loaders.count(batch, workload.options) } or false

  local samples, tokens, lender, is_any_idle = 0, 0, nil, false
  for number, counts in ipairs(exchange.gather("the fetching of a batch", own)) do
    self.first_row = number - 1 == rank and samples or self.first_row
    if counts then
      samples, tokens, lender = samples + counts[1], tokens + counts[2], lender or number - 1
    else
      is_any_idle = true
    end
  end
  self.is_idle = not own
  return lender and is_any_idle and with_filler(batch, lender) or batch, samples, tokens
end

---All take the size of the first rank that has the most rows, and as many microbatches as that has.
---@param rows integer Of this rank's batch, as methods have left it.
---@param size integer What this rank would choose.
---@return integer size
---@return integer pieces
---@return integer rows Of all ranks.
function Team:split(rows, size)
  local is_stale = self.model ~= self.workload.model or self.revision ~= members.revision
  local own = ("jjB"):pack(self.is_idle and 0 or rows, size, is_stale and 1 or 0)
  local total, most, rank = 0, 0, native.place()
  for number, text in ipairs(exchange.gather("the cutting of a batch", own)) do
    local their_rows, their_size, has_had_surgery = ("jjB"):unpack(text)
    self.first_row = number - 1 == rank and total or self.first_row
    if their_rows > most then
      most, size = their_rows, their_size
    end
    total, is_stale = total + their_rows, is_stale or has_had_surgery == 1
  end
  if is_stale then
    self:equalize()
  end
  return size, -(-most // size), total
end

---@param total table<string, any>
---@param sums table<string, any>
local function add_sums(total, sums)
  for _, name in ipairs(tables.sorted_keys(sums)) do
    total[name] = total[name] and total[name] + sums[name] or sums[name]
  end
end

---Makes the batch's metrics, and the parts of its loss, those of all ranks.
function Team:combine()
  local workload = self.workload
  local pass, is_training = workload.pass, workload.pass == workload.passes[workload.TRAINING]
  local own = { metrics = {}, loss = is_training and workload.loss_parts or nil }
  for name, metric in pairs(pass.metrics) do
    own.metrics[name] = metric.latest
  end

  local latest, loss = {}, { sums = {}, counts = {} }
  for _, theirs in ipairs(exchange.gather("the sum of the metrics", own)) do
    for _, name in ipairs(pass.metric_names) do
      latest[name] = latest[name] or {}
      add_sums(latest[name], theirs.metrics[name])
    end
    if theirs.loss then
      add_sums(loss.sums, theirs.loss.sums)
      add_sums(loss.counts, theirs.loss.counts)
    end
  end
  pass:replace_batch(latest)
  if is_training then
    workload.loss_parts = loss
  end
end

return Team
