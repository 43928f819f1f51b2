---Finds what a microbatch would take of memory. It is recorded and planned but never run, and no
---listener hears of it, so nothing has to be tried and then undone.
local loaders = require("etude.trainer.loaders")
local microbatches = require("etude.trainer.microbatches")
local native = require("etude.native")
local on_close = require("etude.on_close")

local functions = native.functions

local rehearsal = {}

local ELEMENT_BYTES = { float64 = 8, float32 = 4, bfloat16 = 2, float16 = 2 }

local is_running = false

---Whether this forward pass is only being measured. A model whose work varies should do the most.
---@return boolean
function rehearsal.is_running()
  return is_running
end

---The moments that optimizers have yet to make; two for each weight is the usual most.
---@param workload etude.Workload
---@return integer moments
---@return integer gradients
local function bytes_to_come(workload)
  local gradients = 0
  for _, parameter in ipairs(workload.model:parameters()) do
    if parameter:needs_grad() then
      gradients = gradients + parameter:numel() * ELEMENT_BYTES[parameter:dtype()]
    end
  end
  local sharers = workload.state.sharding_strategy == "NO_SHARD" and 1 or select(2, native.place())
  return workload.has_updated and 0 or 2 * gradients // sharers, gradients
end

---@param workload etude.Workload
---@param batch etude.Batch
---@param training boolean
---@return any outputs Returned, so that the planner finds them needed.
local function record(workload, batch, training)
  is_running = true
  local _ <close> = on_close(function()
    is_running = false
  end)
  local _ <close> = functions.autocast(workload.compute_type)
  local outputs = workload:outputs_for(batch)
  if training then
    workload:total_loss(outputs, batch):backward()
  end
  return outputs
end

---The most bytes that a step would hold, were the batch cut into microbatches of one size.
---@param workload etude.Workload
---@param batch etude.Batch
---@param size integer
---@param training boolean
---@return integer
local function peak_of(workload, batch, size, training)
  local model, rows = workload.model, loaders.count_rows(batch)
  local moments, gradients = 0, 0
  if training then
    moments, gradients = bytes_to_come(workload)
    model:zero_grad()
  end
  functions.flush()
  collectgarbage()
  functions.scope(record, workload, microbatches.cut(batch, rows, 1, size), training)
  local peak, lent = native.forecast()
  -- A later microbatch makes its gradients beside the sums so far, which have no memory to lend.
  peak = peak + moments + (size < rows and gradients + lent or 0)
  if training then
    model:zero_grad()
  end
  return peak
end

---A model that reads a value does run, and then its running statistics move.
---@param model etude.Module
---@return table guard Puts them back when it is closed.
local function keeping_buffers(model)
  local buffers, saved = model:buffers(), {}
  for index, buffer in ipairs(buffers) do
    saved[index] = buffer:clone()
  end
  return on_close(function()
    for index, buffer in ipairs(buffers) do
      buffer:copy_(saved[index])
    end
  end)
end

---@param workload etude.Workload
---@param rows integer Of the workload's batch.
---@param training boolean
---@return integer size
local function fit_microbatch(workload, rows, training)
  local _ <close> = keeping_buffers(workload.model)
  return microbatches.fit(rows, workload.options.memory_limit, function(size)
    return peak_of(workload, assert(workload.batch), size, training)
  end)
end

---Fails if a training step on the batch would not fit.
---@param workload etude.Workload
---@param batch etude.Batch
function rehearsal.check(workload, batch)
  local rows, limit = loaders.count(batch, workload.options), workload.options.memory_limit
  local function peak_at(size)
    return peak_of(workload, batch, size, true)
  end
  local _ <close> = keeping_buffers(workload.model)
  if workload.pass.microbatch_size == "auto" then
    microbatches.fit(rows, limit, peak_at)
  else
    local size = math.min(rows, workload.pass:fixed_microbatch_size(rows))
    microbatches.check_fits(size, peak_at(size), limit)
  end
end

---@class etude.Fitted
---@field size integer
---@field rows integer Of the batch that it was fitted to.
---@field elements_per_row integer
---@field trainable_elements integer
---@field compute_type etude.Dtype
---@field memory_limit? integer

---@param last etude.Fitted
---@param now etude.Fitted
---@return boolean
local function still_fits(last, now)
  return last.memory_limit == now.memory_limit
    and last.compute_type == now.compute_type
    and now.elements_per_row <= last.elements_per_row
    and now.trainable_elements <= last.trainable_elements
    and (now.rows <= last.rows or last.size < last.rows)
end

---Another size would round differently, so the last one stays for as long as it is right.
---@param workload etude.Workload
---@param rows integer Of the workload's batch.
---@param training boolean
---@return integer
function rehearsal.fitted_size(workload, rows, training)
  local pass = workload.pass
  local now = {
    size = rows,
    rows = rows,
    elements_per_row = microbatches.elements_per_row(workload.batch, rows),
    trainable_elements = training and workload.optimizers.trainable_elements or 0,
    compute_type = workload.compute_type,
    memory_limit = workload.options.memory_limit,
  }
  if not (pass.fitted and still_fits(pass.fitted, now)) then
    now.size = fit_microbatch(workload, rows, training)
    pass.fitted = now
  end
  return pass.fitted.size
end

return rehearsal
