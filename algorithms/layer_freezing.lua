local etude = require("etude")
local option = etude.option

local OPTIONS = {
  freeze_start = option.number({
    default = 0.5,
    min = 0,
    below = 1,
    doc = "The share of the run before anything freezes.",
  }),
  freeze_level = option.number({
    default = 1,
    min = 0,
    max = 1,
    doc = "The share of the layers that is frozen by the end.",
  }),
}

local FRACTION = option.number({ required = true, min = 0, max = 1 })

---The parameters by the module that owns them, in the order of registration.
---@param model etude.Module
---@return etude.Tensor[][]
local function layers_of(model)
  local is_module = {}
  for name in model:named_modules() do
    is_module[name] = true
  end
  local layers, by_owner = {}, {}
  for name, parameter in model:named_parameters() do
    local owner = name
    repeat
      owner = owner:match("^(.*)%.") or ""
    until is_module[owner]
    if not by_owner[owner] then
      by_owner[owner] = {}
      layers[#layers + 1] = by_owner[owner]
    end
    table.insert(by_owner[owner], parameter)
  end
  return layers
end

---@param layers etude.Tensor[][]
---@return integer
local function last_trained(layers)
  for index = #layers, 1, -1 do
    for _, parameter in ipairs(layers[index]) do
      if parameter:needs_grad() then
        return index
      end
    end
  end
  return 1
end

---@param model etude.Module
---@param current_duration number The share of the run that has passed.
---@param options? { freeze_start?: number, freeze_level?: number }
---@return integer depth How many of the first layers are frozen.
---@return number fraction
local function freeze_layers(model, current_duration, options)
  option.check("freeze_layers", "current_duration", FRACTION, current_duration)
  options = option.resolve("freeze_layers", OPTIONS, options)
  local progress = math.max(0, current_duration - options.freeze_start) / (1 - options.freeze_start)
  local fraction, layers = options.freeze_level * progress, layers_of(model)

  -- With a head that the user has frozen, an earlier layer must stay, or nothing would train.
  local depth = math.min(math.floor(fraction * math.max(0, #layers - 1)), last_trained(layers) - 1)
  for index = 1, depth do
    for _, parameter in ipairs(layers[index]) do
      parameter:requires_grad(false)
      parameter.grad = nil
    end
  end
  return depth, fraction
end

---Stops training the first layers as the run goes on (Brock et al., 2017; Raghu et al., 2017).
---@class LayerFreezing: etude.Algorithm
---@field frozen table<string, true> The parameters that it has frozen, and not the user.
---@field frozen_at number The share of the run that had passed when it last acted.
---@overload fun(options?: { freeze_start?: number, freeze_level?: number }): LayerFreezing
local LayerFreezing = etude.algorithm("LayerFreezing", OPTIONS)

LayerFreezing.functional = { freeze_layers = freeze_layers }

function LayerFreezing:setup()
  self.frozen, self.frozen_at = {}, 0
end

---@param state etude.State
---@param logger etude.Logger
---@return boolean acted
function LayerFreezing:epoch_end(state, logger)
  local trained = {}
  for name, parameter in state.model:named_parameters() do
    trained[name] = parameter:needs_grad() and parameter or nil
  end
  self.frozen_at = state:elapsed_duration()
  local depth, fraction = freeze_layers(state.model, self.frozen_at, self.options)
  logger:log_metrics({
    ["layer_freezing/layers_frozen"] = depth,
    ["layer_freezing/percentage_frozen"] = fraction,
  })

  local has_frozen = false
  for name, parameter in pairs(trained) do
    if not parameter:needs_grad() then
      self.frozen[name], has_frozen = true, true
    end
  end
  return has_frozen
end

---A run ends with all but one layer frozen, so a later fit would otherwise train that one alone.
---@param state etude.State
---@param logger etude.Logger
---@return boolean acted
function LayerFreezing:fit_start(state, logger)
  if next(self.frozen) == nil or state:elapsed_duration() >= self.frozen_at then
    return false
  end
  for name, parameter in state.model:named_parameters() do
    if self.frozen[name] then
      parameter:requires_grad(true)
    end
  end
  self.frozen = {}
  self:epoch_end(state, logger)
  return true
end

return LayerFreezing
