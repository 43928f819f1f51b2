---The Lua half of a run: the model, the batches and the metrics. The loop in C calls the methods
---named in engine/train/trainer.h, each with the number of the evaluator, or 0 in training.
local Pass = require("etude.trainer.pass")
local class = require("etude.class")
local errors = require("etude.errors")
local loaders = require("etude.trainer.loaders")
local native = require("etude.native")
local tables = require("etude.tables")

local TRAINING = 0

---@class etude.Workload: etude.Object
---@field loop etude.Loop
---@field state etude.State
---@field logger etude.Logger
---@field options table The Trainer's.
---@field model etude.Model
---@field batch? etude.Batch
---@field outputs any
---@field passes table<integer, etude.Pass>
---@field pass? etude.Pass The one that is being read, or else the training one.
---@field eval_metrics table<string, table<string, any>>
---@overload fun(options: table): etude.Workload
local Workload = class.new("Workload")

---@param options table
function Workload:init(options)
  self.options, self.model = options, options.model
  self.loop = native.loop(self)
  self.passes, self.eval_metrics = {}, {}
  self.model_is_new = true

  -- An optimizer that the user has bound stays with what it was bound to.
  self.follows_model = {}
  for _, optimizer in ipairs(options.optimizers) do
    self.follows_model[optimizer] = optimizer.target == nil or optimizer.target == self.model
    self.loop:add_optimizer(optimizer.engine)
  end
end

---@param loader etude.Batches
function Workload:set_train_loader(loader)
  self.pass = Pass("train", loader)
  self.passes[TRAINING], self.model_is_new = self.pass, true
  self.loop:set_batches_per_epoch(self.pass.length)
end

---@param model etude.Model
function Workload:set_model(model)
  self.model, self.model_is_new = model, true
end

---@param is_train boolean
---@return etude.Metrics
function Workload:_metrics(is_train)
  return self.model.get_metrics and self.model:get_metrics(is_train) or {}
end

---@param object table
---@param event string
function Workload:notify(object, event)
  object[event](object, self.state, self.logger)
end

---Evaluation puts each module's mode back as it was, so a frozen batch norm stays frozen.
function Workload:_enter_evaluation()
  self.paused = { batch = self.batch, outputs = self.outputs, modes = {} }
  for _, module in ipairs(self.model:modules()) do
    self.paused.modes[module] = module.training
  end
  self.model:eval()
end

function Workload:_leave_evaluation()
  for module, training in pairs(self.paused.modes) do
    module.training = training
  end
  self.batch, self.outputs = self.paused.batch, self.paused.outputs
  self.paused = nil
end

---@param number integer
function Workload:begin_pass(number)
  self.pass = self.passes[number]
  if number == TRAINING then
    self.pass:open(self.loop:position())
    self.loop:set_batches_per_epoch(self.pass.length)
  else
    self:_enter_evaluation()
    self.pass:use_metrics(self:_metrics(false))
    self.pass:open(0, 0)
  end
end

---@param number integer
function Workload:end_pass(number)
  if self.paused then
    self:_leave_evaluation()
  end
  self.pass = self.passes[TRAINING]
  self.passes[number]:close()
end

---@return integer? samples
---@return integer? tokens
function Workload:fetch()
  local batch = self.pass:next_batch()
  if batch ~= nil then
    local samples, tokens = loaders.count(batch)
    self.batch = tables.merge(batch) -- algorithms edit it, and a loader may hand it out again
    return samples, tokens
  end
end

function Workload:bind()
  for _, optimizer in ipairs(self.options.optimizers) do
    optimizer:bind(self.follows_model[optimizer] and self.model or optimizer.target)
  end
end

function Workload:settle()
  if self.model_is_new then
    self:bind()
    if self.measured_model ~= self.model or #self.pass.metric_names == 0 then
      self.pass:use_metrics(self:_metrics(true))
    end
    self.model_is_new, self.measured_model = false, self.model
  end
  if not self.model.training then
    self.model:train()
  end
  -- Metrics compare with the targets as they are now, before methods mix or smooth them.
  self.measured_batch = self.pass.metric_names[1] and tables.merge(self.batch)
end

function Workload:forward()
  self.outputs = self.model(self.batch)
end

---@return etude.Tensor
function Workload:loss()
  local model = self.model
  if not model.loss then
    errors.fail("%s has no loss(outputs, batch); wrap a plain module in etude.Classifier or etude.Regressor", model.class_name)
  end
  local loss = model:loss(self.outputs, self.batch)
  if not native.functions.is_tensor(loss) then
    errors.fail("%s:loss must return a tensor, but gave %s", model.class_name, errors.describe(loss))
  end
  return loss
end

---@param number integer
function Workload:measure(number)
  self.pass:measure(self.outputs, number == TRAINING and self.measured_batch or self.batch)
end

function Workload:log_batch()
  if not self.logger.has_metric_readers then
    return
  end
  local values = self.pass:values("metrics/train/", true)
  values["loss/train/total"] = self.loop:loss()
  for name, count in pairs(self.loop:timestamp("timestamp")) do
    values["time/" .. name] = math.type(count) == "integer" and count or nil
  end
  self.logger:log_metrics(values)
end

---@param number integer
function Workload:log_pass(number)
  local pass = self.pass
  if number ~= TRAINING then
    self.eval_metrics[pass.label] = pass:values()
  end
  if self.logger.has_metric_readers and pass.metric_names[1] then
    local label = number == TRAINING and "train_epoch" or pass.label
    self.logger:log_metrics(pass:values(("metrics/%s/"):format(label)))
  end
end

return Workload
