---Finds what a microbatch would take of memory. It is recorded and planned but never run, and no
---listener hears of it, so nothing has to be tried and then undone.
local microbatches = require("etude.trainer.microbatches")
local native = require("etude.native")

local functions = native.functions

local rehearsal = {}

local ELEMENT_BYTES = { float64 = 8, float32 = 4, bfloat16 = 2, float16 = 2 }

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
  return workload.has_updated and 0 or 2 * gradients, gradients
end

---@param workload etude.Workload
---@param batch etude.Batch
---@param training boolean
---@return any outputs Returned, so that the planner finds them needed.
local function record(workload, batch, training)
  local _ <close> = functions.autocast(workload.compute_type)
  local outputs = workload:outputs_for(batch)
  if training then
    workload:total_loss(outputs, batch):backward()
  end
  return outputs
end

---@param workload etude.Workload
---@param rows integer Of the workload's batch.
---@param training boolean
---@return integer size
local function fit_microbatch(workload, rows, training)
  local model = workload.model
  local moments, gradients = 0, 0
  if training then
    moments, gradients = bytes_to_come(workload)
  end

  -- A model that reads a value does run, and then its running statistics move.
  local buffers, saved = model:buffers(), {}
  for index, buffer in ipairs(buffers) do
    saved[index] = buffer:clone()
  end

  local size = microbatches.fit(rows, workload.options.memory_limit, function(count)
    if training then
      model:zero_grad()
    end
    functions.flush()
    collectgarbage()
    functions.scope(record, workload, microbatches.cut(workload.batch, rows, 1, count), training)
    return native.forecast() + moments + (count < rows and gradients or 0)
  end)

  if training then
    model:zero_grad()
  end
  for index, buffer in ipairs(buffers) do
    buffer:copy_(saved[index])
  end
  return size
end

---@class etude.Fitted
---@field size integer
---@field rows integer Of the batch that it was fitted to.
---@field elements_per_row integer
---@field memory_limit? integer

---Another size would round differently, so the last one stays for as long as it is right.
---@param workload etude.Workload
---@param rows integer Of the workload's batch.
---@param training boolean
---@return integer
function rehearsal.fitted_size(workload, rows, training)
  local pass, limit = workload.pass, workload.options.memory_limit
  local last, elements = pass.fitted, microbatches.elements_per_row(workload.batch, rows)
  if last and last.memory_limit == limit and elements <= last.elements_per_row then
    if rows <= last.rows or last.size < last.rows then
      return last.size
    end
  end
  local size = fit_microbatch(workload, rows, training)
  pass.fitted = { size = size, rows = rows, elements_per_row = elements, memory_limit = limit }
  return size
end

return rehearsal
