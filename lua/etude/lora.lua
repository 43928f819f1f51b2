---Low-rank adapters (Hu et al., 2021): a frozen weight W acts as W + (alpha / rank) B A.
local etude = require("etude")
local modules = require("etude.surgery.modules")
local native = require("etude.native")
local tables = require("etude.tables")
local nn, option, surgery = etude.nn, etude.option, etude.surgery

---@class etude.lora
---@field apply etude.Surgery Adds adapters, freezes every other parameter, and returns how many layers have one.
local lora = {}

local PATTERNS = option.custom("a Lua pattern for names, or a list of them", function(value)
  local patterns = tables.is_list(value) and value or { value }
  for _, pattern in ipairs(patterns) do
    if type(pattern) ~= "string" then
      return nil
    end
  end
  return patterns[1] and patterns or nil
end, { doc = "The layers to adapt. By default, each Linear whose weight is not tied." })

local OPTIONS = {
  rank = option.integer({ default = 8, min = 1, doc = "Of the adapters." }),
  alpha = option.number({ above = 0, doc = "Over the rank, it scales the update. Default: rank." }),
  dropout = option.number({ default = 0, min = 0, below = 1, doc = "Of the adapter's input." }),
  targets = PATTERNS,
}

local FIELDS = { "lora_A", "lora_B", "lora_scale", "lora_dropout", "lora_stream" }

---The parameters that `apply` has frozen, and that `merge` is to thaw.
---@type table<etude.Tensor, boolean>
local frozen = setmetatable({}, { __mode = "k" })

local Adapted = surgery.mixin("LoRA", { stage = "adapter" })

---@param layer any
---@param options table
function Adapted.init(layer, options)
  local _ <close> = etude.scope()
  local weight = assert(surgery.whole_weight(layer))
  local down = weight:shape()
  local outputs, rank = down[1], options.rank
  down[1] = rank
  layer.lora_A = nn.uniform_parameter(down, weight:numel() // outputs)
  layer.lora_B =
    nn.Parameter(etude.zeros(#down == 4 and { outputs, rank, 1, 1 } or { outputs, rank }))
  if #down == 4 then
    layer.lora_A:contiguous_("channels_last")
  end
  layer.lora_scale = (options.alpha or rank) / rank
  layer.lora_dropout, layer.lora_stream = options.dropout, native.random_key()
end

---@param layer any
---@return etude.Tensor
local function adapted_weight(layer)
  local update = layer.lora_B:flatten(2):matmul(layer.lora_A:flatten(2)) * layer.lora_scale
  local weight = assert(surgery.whole_weight(layer))
  return weight + update:reshape(weight:shape())
end

---@param layer etude.Module
---@return etude.Mixin? # One that computes with a function of the weight, not the weight itself.
local function weight_mixin_of(layer)
  for _, mixin in ipairs(surgery.mixins(layer)) do
    if mixin.stage == "weight" then
      return mixin
    end
  end
end

---A branch through the rank, so that backward never computes a gradient of the weight's size.
---@param layer any
---@param x etude.Tensor
---@return etude.Tensor
local function branch(layer, x)
  x =
    etude.dropout(x, layer.lora_dropout, { training = layer.training, stream = layer.lora_stream })
  if layer.lora_A:dim() == 2 then
    return etude.linear(etude.linear(x, layer.lora_A) * layer.lora_scale, layer.lora_B)
  end
  local geometry = { stride = layer.stride, padding = layer.padding, dilation = layer.dilation }
  return etude.conv2d(etude.conv2d(x, layer.lora_A, geometry) * layer.lora_scale, layer.lora_B)
end

---@param layer any Perhaps a stand-in from `surgery.with`.
---@param inner function
---@param x etude.Tensor
---@return etude.Tensor
function Adapted.forward(layer, inner, x)
  local mixin = weight_mixin_of(layer)
  if not mixin then
    return inner(layer, x) + branch(layer, x)
  elseif layer.lora_dropout > 0 then
    etude.fail("LoRA's dropout cannot go with %s, which needs the adapted weight whole", mixin.name)
  end
  return inner(surgery.with(layer, { weight = adapted_weight(layer) }), x)
end

---@param model etude.Module
---@return table<string, boolean>
local function tied_names(model)
  local is_tied = {}
  for _, names in ipairs(modules.ties(model)) do
    for _, name in ipairs(names) do
      is_tied[name] = true
    end
  end
  return is_tied
end

---@param layer_name string
---@param field string
---@return string
local function name_of(layer_name, field)
  return layer_name == "" and field or layer_name .. "." .. field
end

---@param model etude.Module
---@param patterns? string[]
---@return any[] layers
---@return string? unmatched The first pattern that no layer has.
local function targets_in(model, patterns)
  local layers, is_used, is_tied = {}, {}, tied_names(model)
  for name, layer in model:named_modules() do
    ---@cast layer any
    local has_weight = layer.weight or layer.up_weight
    local is_linear = nn.is_instance(layer, nn.Linear) and has_weight
    local is_conv = nn.is_instance(layer, nn.Conv2d) and has_weight and layer.groups == 1
    local is_chosen = is_linear and not patterns and not is_tied[name_of(name, "weight")]
    for _, pattern in ipairs((is_linear or is_conv) and patterns or {}) do
      if name:find(pattern) then
        is_chosen, is_used[pattern] = true, true
      end
    end
    layers[#layers + 1] = is_chosen and layer or nil
  end
  for _, pattern in ipairs(patterns or {}) do
    if not is_used[pattern] then
      return layers, pattern
    end
  end
  return layers
end

---@param model etude.Module
---@return { name: string, layer: any }[]
local function adapted_layers(model)
  local found = {}
  for name, layer in model:named_modules() do
    found[#found + 1] = surgery.has(layer, Adapted) and { name = name, layer = layer } or nil
  end
  return found
end

---@param model etude.Module
local function freeze_all_but_adapters(model)
  local is_adapter = {}
  for _, found in ipairs(adapted_layers(model)) do
    is_adapter[found.layer.lora_A], is_adapter[found.layer.lora_B] = true, true
  end
  for _, parameter in ipairs(model:parameters()) do
    if not is_adapter[parameter] and parameter:needs_grad() then
      frozen[parameter] = true
      parameter:requires_grad(false)
      parameter.grad = nil
    end
  end
end

---Adds `lora_A` and `lora_B` to the chosen layers, freezes all else, and returns the layers' count.
lora.apply = surgery.define("lora", OPTIONS, function(model, options)
  local layers, unmatched = targets_in(model, options.targets)
  local reason = unmatched
    and ("no Linear or ungrouped Conv2d has a name like '%s'"):format(unmatched)
  local count = 0
  for _, layer in ipairs(layers) do
    count = count + (surgery.extend(layer, Adapted, options) and 1 or 0)
  end
  if count > 0 then
    freeze_all_but_adapters(model)
  end
  if count > 0 and reason then
    etude.warn("lora: %s", reason)
  end
  return count, reason
end)

---Recorded, or else a rebuilt model would load two different weights into one tensor.
local untie = surgery.define(
  "untie",
  { names = option.list({ required = true }) },
  function(model, options)
    local named = modules.members_by_name(model)
    for _, name in ipairs(options.names) do
      local member = named[name]
      if not member or member.role ~= "parameter" then
        etude.fail("untie: %s has no parameter '%s'", model.class_name, name)
      end
      local own = nn.Parameter(member.value):requires_grad(member.value:needs_grad())
      member.holder[member.key] = own
    end
    return #options.names
  end
)

---Folds the adapters into the weights, and leaves plain layers that compute the same. A tied weight
---becomes the layer's own first, since its other users must not change.
---@param model etude.Module
---@return integer count
function lora.merge(model)
  modules.check("lora.merge", model)
  local adapted, is_tied, tied = adapted_layers(model), tied_names(model), {}
  if not adapted[1] then
    etude.warn("lora.merge has found no adapters in %s", model.class_name)
    return 0
  end
  for _, found in ipairs(adapted) do
    if not found.layer.weight then
      etude.fail("lora.merge cannot fold an adapter into '%s', whose rank is fixed", found.name)
    end
  end
  for _, parameter in ipairs(model:parameters()) do
    parameter:requires_grad(frozen[parameter] or parameter:needs_grad())
    frozen[parameter] = nil
  end
  for _, found in ipairs(adapted) do
    local name = name_of(found.name, "weight")
    tied[#tied + 1] = is_tied[name] and name or nil
  end
  if tied[1] then
    untie(model, { names = tied })
  end

  local _ <close> = etude.no_grad()
  for _, found in ipairs(adapted) do
    found.layer.weight:copy_(etude.scope(adapted_weight, found.layer))
    surgery.retract(found.layer, Adapted)
    for _, field in ipairs(FIELDS) do
      found.layer[field] = nil
    end
  end
  surgery.forget(model, "lora")
  return #adapted
end

---The adapters alone, under their names in the model's own `state_dict`.
---@param model etude.Module
---@return table<string, etude.Tensor>
function lora.state_dict(model)
  modules.check("lora.state_dict", model)
  local adapters = {}
  for name, tensor in pairs(model:state_dict()) do
    adapters[name] = ("." .. name):find("%.lora_[AB]$") and tensor or nil
  end
  return adapters
end

return lora
