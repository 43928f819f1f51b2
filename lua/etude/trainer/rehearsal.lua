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
