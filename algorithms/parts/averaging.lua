---Averages of a model's weights, as tensors by name. They go by names and shapes, and so follow surgery.
local etude = require("etude")

local averaging = { CLAIM = "average the weights" }

---@alias Weights table<string, etude.Tensor>

---@param a etude.Tensor?
---@param b etude.Tensor
---@return boolean
local function fits(a, b)
  return a ~= nil and table.concat(a:shape(), " ") == table.concat(b:shape(), " ")
end

---In 16 bits, a small share of a small difference would round to nothing.
---@param x etude.Tensor
---@return etude.Tensor
local function widened(x)
  return x:is_floating_point() and x:dtype() ~= "float64" and x:float() or x
end

---@param average etude.Tensor?
---@param weight etude.Tensor
---@param share number
---@param may_be_infinite? boolean
---@return etude.Tensor
local function blend(average, weight, share, may_be_infinite)
  weight = widened(weight:detach())
  if not fits(average, weight) then
    return weight:clone():keep()
  end
  ---@cast average -nil
  if share == 1 or not weight:is_floating_point() then
    average:copy_(weight)
  elseif may_be_infinite then
    average:copy_(etude.where(average:isfinite(), average + (weight - average) * share, weight))
  else
    average:add_((weight - average) * share)
  end
  return average
end

---Moves the averages toward the model by a share of the way. A weight without one gets a copy, unless
---it is frozen. Integer buffers are copied.
---@param averages Weights Updated in place.
---@param model etude.Module
---@param shares { parameters: number, buffers: number }
---@return Weights # Those that the model has a use for.
function averaging.update(averages, model, shares)
  local _ <close> = etude.no_grad()
  local _ <close> = etude.scope()
  local updated = {}
  for name, parameter in model:named_parameters() do
    if parameter:needs_grad() or averages[name] then
      updated[name] = blend(averages[name], parameter, shares.parameters)
    end
  end
  for name, buffer in model:named_buffers() do
    updated[name] = blend(averages[name], buffer, shares.buffers, true)
  end
  etude.flush()
  return updated
end

---Calls `visit` for each of the model's tensors that has its like among the weights.
---@param model etude.Module
---@param weights Weights
---@param visit fun(name: string, own: etude.Tensor)
local function each_match(model, weights, visit)
  local _ <close> = etude.no_grad()
  for _, named in ipairs({ model.named_parameters, model.named_buffers }) do
    for name, own in named(model) do
      if fits(weights[name], own) then
        visit(name, own)
      end
    end
  end
  etude.flush()
end

---@param model etude.Module
---@param weights Weights
function averaging.copy_into(model, weights)
  each_match(model, weights, function(name, own)
    own:copy_(weights[name])
  end)
end

---Copies of what `copy_into` would overwrite.
---@param model etude.Module
---@param weights Weights
---@return Weights
function averaging.back_up(model, weights)
  local copies = {}
  each_match(model, weights, function(name, own)
    copies[name] = own:detach():clone():keep()
  end)
  return copies
end

---The functional forms: a second model is updated in place, and a table may start empty.
---@param model etude.Module
---@param target etude.Module|Weights
---@param shares { parameters: number, buffers: number }
function averaging.update_target(model, target, shares)
  if type(target) ~= "table" then
    etude.fail("the average must be a second model, or a table for its tensors")
  elseif not etude.nn.is_instance(target, etude.nn.Module) then
    for name, average in pairs(averaging.update(target, model, shares)) do
      target[name] = average
    end
    return
  end
  local averages = target:state_dict()
  for name, own in pairs(model:state_dict()) do
    if not fits(averages[name], own) then
      etude.fail("the averaged model has no '%s' like the model's %s", name, own:describe())
    end
  end
  averaging.update(averages, model, shares)
end

---@param owner string
---@param name string Of the option.
---@param interval etude.Time
function averaging.check_interval(owner, name, interval)
  if interval.unit ~= "ba" and interval.unit ~= "ep" or interval.value < 1 then
    etude.fail("%s: %s must be at least 1, in ba or ep, but is %s", owner, name, interval)
  end
end

---@param state etude.State
---@param time etude.Time
---@return boolean
function averaging.has_reached(state, time)
  if time.unit == "dur" then
    return state:elapsed_duration() >= time.value
  end
  return etude.Time.of(state.timestamp, time.unit) >= time.value
end

return averaging
