---The sizes of gradients, for clipping them and for SAM's step along them.
local gradients = {}

---Squares overflow float16 early, and lose too much in bfloat16.
---@param x etude.Tensor
---@return etude.Tensor
function gradients.squares(x)
  return (x:dtype() == "float64" and x or x:float()):square()
end

---@param parameters etude.Tensor[]
---@return etude.Tensor[] # Those that are trained and have a gradient.
function gradients.holders(parameters)
  local holders = {}
  for _, parameter in ipairs(parameters) do
    if parameter:needs_grad() and parameter.grad then
      table.insert(holders, parameter)
    end
  end
  return holders
end

---@param holders etude.Tensor[] At least one.
---@return etude.Tensor
function gradients.joint_norm(holders)
  local total = gradients.squares(holders[1].grad):sum()
  for index = 2, #holders do
    total = total + gradients.squares(holders[index].grad):sum()
  end
  return total:sqrt()
end

return gradients
