---Muon (Jordan et al., 2024). The engine checks every gradient and gives AdamW to the parameters that
---Muon does not suit. The matrices are updated here, once the step is known to be sound.
local Optimizer = require("etude.optim.optimizer")
local betas = require("etude.optim.betas")
local class = require("etude.class")
local errors = require("etude.errors")
local hidden_matrices = require("etude.optim.hidden_matrices")
local native = require("etude.native")
local newton_schulz = require("etude.optim.newton_schulz")
local option = require("etude.option")
local saving = require("etude.optim.saving")
local tables = require("etude.tables")

local functions = native.functions

---Bounds the memory of the matrices that are iterated together.
local BATCH_ELEMENTS = 1 << 23

local USE_MUON = option.boolean({ doc = "Overrides the choice between Muon and AdamW." })

local finite = option.number().accept

---@param value any
---@return number[]?
local function three_numbers(value)
  if type(value) == "table" and #value == 3 then
    return finite(value[1]) and finite(value[2]) and finite(value[3]) and tables.merge(value) or nil
  end
end

---@class etude.optim.Muon: etude.Optimizer
---@field _momenta table<any, etude.Tensor> By the parameter's identity.
---@field _use_muon table<integer, boolean> By group, where a rule says.
local Muon = class.new("Muon", Optimizer)
Muon.rule, Muon.always_kept = "AdamW", { "step", "exp_avg", "exp_avg_sq" }
Muon.schema = {
  lr = option.number({ default = 1e-3, min = 0, doc = "The learning rate of the matrices." }),
  weight_decay = option.number({ default = 0.1, min = 0, doc = "Times each weight's own rate." }),
  momentum = option.number({
    default = 0.95,
    min = 0,
    below = 1,
    doc = "The share of the last step that stays.",
  }),
  nesterov = option.boolean({ default = true, doc = "Look ahead along the momentum." }),
  ns_coefficients = option.custom("three numbers", three_numbers, {
    default = { 3.4445, -4.775, 2.0315 },
    doc = "Of the Newton-Schulz iteration.",
  }),
  ns_steps = option.integer({ default = 5, min = 0, below = 100, doc = "The iteration's length." }),
  ns_dtype = option.choice({
    choices = { "float32", "bfloat16" },
    doc = "The iteration's type; by default bfloat16 only under amp_bf16.",
  }),
  eps = option.number({
    default = 1e-7,
    above = 0,
    doc = "The least norm that a momentum is divided by.",
  }),
  adjust_lr_fn = option.choice({
    choices = { "original", "match_rms_adamw" },
    default = "original",
    doc = "How a matrix's shape scales its step.",
  }),
  adamw_lr = option.number({
    default = 1e-3,
    min = 0,
    doc = "The rate of the rest, which lr / initial_lr scales.",
  }),
  adamw_betas = betas({ 0.9, 0.95 }),
  adamw_eps = option.number({ default = 1e-8, min = 0, doc = "Added to AdamW's divisor." }),
}

---@param options? table
function Muon:init(options)
  self._momenta, self._use_muon = {}, {}
  Optimizer.init(self, options)
end

---Like `match`, `use_muon` is part of a rule, and no setting that a run could change.
---@param settings table
function Muon:_add_group(settings)
  self._use_muon[#self.groups + 1] = option.check("Muon", "use_muon", USE_MUON, settings.use_muon)
  settings.use_muon = nil
  Optimizer._add_group(self, settings)
end

---@param settings table
function Muon.check(_, settings)
  if settings.initial_lr == 0 then
    errors.fail("Muon: lr must start above 0; to keep parameters as they are, freeze them")
  end
end

---@param number integer
---@param settings table
function Muon:_configure(number, settings)
  self.engine:configure(number, {
    lr = settings.adamw_lr * (settings.lr / settings.initial_lr),
    betas = settings.adamw_betas,
    eps = settings.adamw_eps,
    weight_decay = settings.weight_decay,
  })
end

---@param bound etude.optim.Bound[]
function Muon:_refuse_idle_rates(bound)
  local has_matrix = {}
  for _, parameter in ipairs(bound) do
    has_matrix[parameter.group] = has_matrix[parameter.group] or parameter.is_updated_in_lua
  end
  for number, group in ipairs(self.groups) do
    if not has_matrix[number] and group.given.lr ~= self.groups[1].given.lr then
      local message = "Muon: rule %d of groups sets lr, but all that it matches takes AdamW; "
        .. "set adamw_lr, or use_muon = true"
      errors.fail(message, number - 1)
    end
  end
end

---@param bound etude.optim.Bound[]
---@param target etude.Module|table
function Muon:_bind_engine(bound, target)
  local is_hidden_matrix, momenta = hidden_matrices(target), {}
  for _, parameter in ipairs(bound) do
    local tensor, wanted = parameter.tensor, self._use_muon[parameter.group]
    if wanted == nil then
      wanted = is_hidden_matrix(tensor)
    end
    parameter.is_updated_in_lua = wanted and tensor:dim() >= 2 and tensor:numel() > 0
  end
  if not self.target then
    self:_refuse_idle_rates(bound)
  end
  Optimizer._bind_engine(self, bound, target)

  -- A parameter that has changed sides loses its state, which a checkpoint would not hold either.
  for position, parameter in ipairs(bound) do
    if parameter.is_updated_in_lua then
      local identity = native.identity(parameter.tensor)
      momenta[identity] = self._momenta[identity]
      self.engine:set_state(position, {})
    end
  end
  self._momenta = momenta
end

---@param position integer
---@return table
function Muon:_state_at(position)
  local momentum = self._momenta[native.identity(self.bound[position].tensor)]
  return momentum and { momentum_buffer = momentum } or Optimizer._state_at(self, position)
end

---@param position integer
---@param state table
function Muon:_set_state_at(position, state)
  self._momenta[native.identity(self.bound[position].tensor)] = state.momentum_buffer
  Optimizer._set_state_at(self, position, state)
end

---@param position integer
---@param state table
function Muon:_check_state_at(position, state)
  local parameter = self.bound[position]
  if state[parameter.is_updated_in_lua and "exp_avg" or "momentum_buffer"] then
    errors.fail("load_state_dict: '%s' was saved under another use_muon", parameter.name)
  elseif parameter.is_updated_in_lua then
    local owner = ("the state of '%s'"):format(parameter.name)
    saving.check_tensors(owner, state, { momentum_buffer = parameter.tensor:shape() })
  else
    Optimizer._check_state_at(self, position, state)
  end
end

---The order of a matrix's columns makes no difference, so they are taken as they lie in memory.
---@param x etude.Tensor
---@return etude.Tensor
local function channels_last(x)
  return x:dim() == 4 and x:movedim(2, 4) or x
end

---Moves the momentum, and returns the direction as a matrix.
---@param parameter etude.Tensor
---@param settings table
---@return etude.Tensor
function Muon:_direction(parameter, settings)
  local identity, kept = native.identity(parameter), settings.momentum
  local gradient = parameter.grad --[[@as etude.Tensor]]
  gradient = gradient:dtype() == "float64" and gradient or gradient:float()
  local momentum = self._momenta[identity] or functions.zeros_like(gradient)
  if momentum:dim() == 4 and parameter:is_contiguous("channels_last") then
    momentum = momentum:contiguous("channels_last") -- one from a file is row-major
  end
  momentum = momentum:to(gradient:dtype()):keep()
  self._momenta[identity] = momentum

  local fresh = gradient * (1 - kept)
  momentum:copy_(momentum * kept + fresh)
  local direction = settings.nesterov and momentum * kept + fresh or momentum
  return channels_last(direction):flatten(2)
end

---@param settings table
---@param rows integer
---@param columns integer
---@return number
local function adjusted_rate(settings, rows, columns)
  if settings.adjust_lr_fn == "match_rms_adamw" then
    return settings.lr * 0.2 * math.sqrt(math.max(rows, columns))
  end
  return settings.lr * math.sqrt(math.max(1, rows / columns))
end

---@param parameters etude.Tensor[] Of one shape and type.
---@param settings table
---@param compute_type? etude.Dtype
function Muon:_update_batch(parameters, settings, compute_type)
  local _ <close> = functions.scope()
  local directions = {}
  for index, parameter in ipairs(parameters) do
    directions[index] = self:_direction(parameter, settings)
  end
  local matrices = #directions == 1 and directions[1]:unsqueeze(1) or functions.stack(directions)
  local dtype = settings.ns_dtype or compute_type == "bfloat16" and "bfloat16" or matrices:dtype()
  local steps = newton_schulz(matrices, settings, dtype)

  local rate = adjusted_rate(settings, matrices:size(2), matrices:size(3))
  local shrink = 1 - settings.lr * settings.weight_decay
  for index, parameter in ipairs(parameters) do
    local weight = channels_last(parameter)
    local step = steps[index]:reshape(weight:shape()):to(matrices:dtype())
    weight:copy_(weight:to(step:dtype()) * shrink - step * rate)
  end
end

---The matrices that are due, in lists of one group, shape and type.
---@return { group: integer, [integer]: etude.Tensor }[]
function Muon:_batches()
  local batches, newest = {}, {}
  for _, bound in ipairs(self.bound) do
    local parameter = bound.tensor
    if bound.is_updated_in_lua and parameter.grad and parameter:needs_grad() then
      local kind = bound.group .. parameter:describe()
      if not newest[kind] or (#newest[kind] + 1) * parameter:numel() > BATCH_ELEMENTS then
        newest[kind] = { group = bound.group }
        batches[#batches + 1] = newest[kind]
      end
      table.insert(newest[kind], parameter)
    end
  end
  return batches
end

---No kernel gates these updates, so the caller must have waited and found no fault.
---@param compute_type? etude.Dtype Of the run's mixed precision.
function Muon:_update_in_lua(compute_type)
  local _ <close> = functions.no_grad()
  local _ <close> = functions.autocast("float32")
  for _, batch in ipairs(self:_batches()) do
    self:_update_batch(batch, self.groups[batch.group].settings, compute_type)
  end
  functions.flush()
end

---Checks the gradients, waits for the verdict, and updates the parameters that have one.
function Muon:step()
  Optimizer.step(self)
  functions.synchronize()
  self:_update_in_lua()
end

return Muon
