---The loss of each sample of a batch, from a model that knows only the mean.
local etude = require("etude")

local sample_losses = {}

---@param fields table
---@return any[] keys In a fixed order, since the order of operators is part of a plan.
local function ordered_keys(fields)
  local keys = {}
  for key in pairs(fields) do
    table.insert(keys, key)
  end
  table.sort(keys, function(a, b)
    return tostring(a) < tostring(b)
  end)
  return keys
end

---How to choose rows, of a tensor and of a list.
---@class etude.RowChoice
---@field of_tensor fun(x: etude.Tensor): etude.Tensor
---@field of_list? fun(list: any[]): any[] Without it, a list is searched for tensors.

---Tensors and lists with one entry for each row are cut, in nested tables too. The rest stays.
---@param value any
---@param rows integer
---@param choice etude.RowChoice
---@return any
function sample_losses.choose_rows(value, rows, choice)
  if etude.is_tensor(value) then
    return value:dim() > 0 and #value == rows and choice.of_tensor(value) or value
  elseif type(value) ~= "table" or getmetatable(value) then
    return value
  elseif choice.of_list and #value == rows then
    return choice.of_list(value)
  end
  local chosen = {}
  for _, key in ipairs(ordered_keys(value)) do
    chosen[key] = sample_losses.choose_rows(value[key], rows, choice)
  end
  return chosen
end

---@param batch etude.Batch
---@param rows integer
---@param first integer
---@param count integer
---@return etude.Batch
function sample_losses.narrow(batch, rows, first, count)
  return sample_losses.choose_rows(batch, rows, {
    of_tensor = function(x)
      return x:narrow(1, first, count)
    end,
    of_list = function(list)
      return table.move(list, first, first + count - 1, 1, {})
    end,
  })
end

---@param outputs any
---@param rows integer
---@param row integer
---@return any
local function output_of(outputs, rows, row)
  local has_rows = false
  local output = sample_losses.choose_rows(outputs, rows, {
    of_tensor = function(x)
      has_rows = true
      return x:narrow(1, row, 1)
    end,
  })
  if not has_rows then
    etude.fail(
      "SelectiveBackprop needs a loss for each sample, but the model's outputs have no tensor "
        .. "with a row for each; give it the option sample_loss"
    )
  end
  return output
end

---Joins a model's losses as the Trainer does.
---@param loss any
---@return etude.Tensor
local function total_of(loss)
  if etude.is_tensor(loss) then
    return loss:dim() == 0 and loss or loss:mean()
  elseif type(loss) ~= "table" or next(loss) == nil then
    etude.fail("the model's loss must give a tensor, or a table of them, but gave %s", type(loss))
  elseif loss.total then
    return total_of(loss.total)
  end
  local total
  for _, key in ipairs(ordered_keys(loss)) do
    total = total and total + total_of(loss[key]) or total_of(loss[key])
  end
  return total
end

---A loss is a mean with a count, so their product is what a sample adds to the batch's loss.
---@param model etude.Model
---@param outputs any
---@param batch etude.Batch
---@param rows integer
---@return etude.Tensor losses float32[rows]
function sample_losses.of_model(model, outputs, batch, rows)
  local losses = {}
  for row = 1, rows do
    local sample = sample_losses.narrow(batch, rows, row, 1)
    local loss = total_of(model:loss(output_of(outputs, rows, row), sample))
    losses[row] = (loss * (loss.count or 1)):float()
  end
  return etude.stack(losses)
end

return sample_losses
