---The Lua half of a run: the model, the batches and the metrics. The loop in C calls the methods
---that engine/train/loop.h names, with its indices counted from 1.
local Pass = require("etude.trainer.pass")
local RunOptimizers = require("etude.trainer.optimizers")
local RunTransforms = require("etude.trainer.transforms")
local class = require("etude.class")
local errors = require("etude.errors")
local loaders = require("etude.trainer.loaders")
local logging = require("etude.trainer.logging")
local losses = require("etude.trainer.losses")
local microbatches = require("etude.trainer.microbatches")
local native = require("etude.native")
local tables = require("etude.tables")

local TRAINING, PREDICTING, WHOLE_BATCH = 0, -1, 0

---@class etude.Workload: etude.Object
---@field loop etude.Loop
---@field state etude.State
---@field logger etude.Logger
---@field options table The Trainer's, with what later fits have changed.
---@field run_name string
---@field model etude.Model
---@field compute_type etude.Dtype
---@field batch? etude.Batch
---@field outputs any
---@field predictions? any[]
---@field passes table<integer, etude.Pass> By the loop's number for each.
---@field pass etude.Pass The one that is being read, or else the training one.
---@field eval_metrics table<string, table<string, any>>
---@field optimizers etude.RunOptimizers
---@field transforms etude.RunTransforms
---@field seed? integer The run's own, if the Trainer was given one.
---@field size? integer Of the batch's microbatches.
---@field rows_of_all_ranks? integer
---@field is_filler? boolean If this rank has no rows of its own in the microbatch.
---@field loss_parts? etude.LossParts
---@field deferred? function[] In a batch or a pass, what listeners want done when it is over.
---@field has_updated? boolean
---@field fits etude.Fits
---@field team? etude.Team If there are other ranks.
---@field notices string[] What loading has changed, to be told when the fit starts.
---@field closer table Closes the listeners when it is collected.
---@field closed? boolean
---@overload fun(options: table): etude.Workload
local Workload = class.new("Workload")
Workload.TRAINING, Workload.PREDICTING = TRAINING, PREDICTING

---@param options table
function Workload:init(options)
  self.options, self.model = options, options.model
  self.loop = native.loop(self)
  self.pass = Pass({ label = "train" })
  self.passes, self.eval_metrics, self.notices = { [TRAINING] = self.pass }, {}, {}
  self.optimizers, self.transforms = RunOptimizers(self), RunTransforms()
end

---@param model etude.Model
function Workload:set_model(model)
  self.model, self.is_bound = model, false
end

---@param is_train boolean
---@return etude.Metrics
function Workload:metrics_of_model(is_train)
  return self.model.get_metrics and self.model:get_metrics(is_train) or {}
end

---@param object table
---@param event string
function Workload:notify(object, event)
  object[event](object, self.state, self.logger)
end

function Workload:_pause_training()
  self.paused = { batch = self.batch, outputs = self.outputs, size = self.size }
  self.paused.in_eval_mode = self.model:eval_until_closed()
end

function Workload:_resume_training()
  local _ <close> = self.paused.in_eval_mode
  self.batch, self.outputs, self.size = self.paused.batch, self.paused.outputs, self.paused.size
  self.paused = nil
end

---@param number integer
function Workload:begin_pass(number)
  self.pass = self.passes[number]
  self.pass.is_shared = number ~= PREDICTING and self.team ~= nil -- each rank makes all predictions
  if number == TRAINING then
    local epoch, first_batch = self.loop:position()
    self.pass:open(epoch, first_batch, self.transforms:apply_to(self.pass.loader))
    self.loop:set_batches_per_epoch(self.pass.length)
    return
  end
  self:_pause_training()
  self.deferred = {}
  self.pass:use_metrics(number == PREDICTING and {} or self:metrics_of_model(false))
  self.pass:open(0, 0)
end

function Workload:_run_deferred()
  local actions = self.deferred or {}
  self.deferred = nil
  for index = #actions, 1, -1 do
    actions[index]()
  end
end

---The loop also calls it after any error.
---@param number integer
function Workload:end_pass(number)
  if self.paused then
    self:_resume_training()
  end
  self.pass = self.passes[TRAINING]
  self.passes[number]:close()
  self:_run_deferred()
end

---@param number integer
---@return integer? samples
---@return integer? tokens
---@return integer? first_row Of this rank's share.
function Workload:fetch(number)
  local team = self.pass.is_shared and self.team
  if team and number ~= TRAINING and self.pass.position == 0 then
    team:equalize_buffers() -- only now, since a method may have swapped them at eval_start
  end
  local batch, samples, tokens = self.pass:next_batch(), nil, nil
  if team then
    batch, samples, tokens = team:fetch(batch)
  elseif batch ~= nil then
    samples, tokens = loaders.count(batch, self.options)
  end
  if batch ~= nil then
    self.batch = tables.merge(batch) -- algorithms edit it, and a loader may hand it out again
    return samples, tokens, team and team.first_row or 0
  end
end

function Workload:bind()
  self.optimizers:bind()
  self.is_bound = true
end

---Binds the optimizers and takes the training metrics, if the model is new to them.
function Workload:adopt_model()
  if not self.is_bound or self.optimizers:is_stale() then
    self:bind()
  end
  local pass = self.passes[TRAINING]
  if pass.measured_model ~= self.model then
    pass:use_metrics(self:metrics_of_model(true))
    pass.measured_model = self.model
  end
end

---@param rows integer
---@param training boolean
---@return integer
function Workload:_microbatch_size(rows, training)
  local pass = self.pass
  if pass.microbatch_size ~= "auto" then
    return pass:fixed_microbatch_size(rows)
  end
  return require("etude.trainer.rehearsal").fitted_size(self, rows, training)
end

---@param model etude.Model
local function require_loss(model)
  if not model.loss then
    errors.fail(
      "%s has no loss(outputs, batch); wrap a plain module in etude.Classifier or etude.Regressor",
      model.class_name
    )
  end
end

function Workload:_prepare_model()
  require_loss(self.model)
  self:adopt_model()
  if not self.model.training then
    self.model:train()
  end
end

---The rows in each microbatch, if the training batch were cut as it is now.
---@return integer
function Workload:coming_microbatch_size()
  local event = self.loop:event()
  if event ~= "after_dataloader" and event ~= "batch_start" then
    errors.fail("state:microbatch_size() can be called only at after_dataloader or batch_start")
  end
  self:_prepare_model()
  local rows = loaders.count_rows(self.batch)
  return math.min(rows, self:_microbatch_size(rows, true))
end

---@param number integer
---@return integer pieces
---@return integer rows
function Workload:split(number)
  if number == TRAINING then
    self:_prepare_model()
    self.optimizers:follow_schedule()
    self.loss_parts, self.deferred = nil, {}
  end
  local team = self.pass.is_shared and self.team
  self.pass:begin_batch(number == TRAINING or self.pass.is_shared == true)

  local rows = loaders.count_rows(self.batch)
  if rows == 0 then
    errors.fail("the batch has no rows")
  end
  self.whole, self.rows = self.batch, rows
  self.size = math.min(rows, self:_microbatch_size(rows, number == TRAINING))
  local pieces = -(-rows // self.size)
  if team then
    self.size, pieces, rows = team:split(rows, self.size)
  end
  self.rows_of_all_ranks = rows
  return pieces, rows
end

---Each microbatch, and each replay of one, gets a fresh table.
---@param index integer
---@return integer first_row From 0.
---@return integer rows 0 for a filler.
function Workload:select(index)
  if index == WHOLE_BATCH then
    self.batch = self.whole
    return 0, self.rows
  end
  local team, first = self.pass.is_shared and self.team, (index - 1) * self.size
  self.is_filler = team and (team.is_idle or first >= self.rows)
  first = self.is_filler and 0 or first
  local first_of_all_ranks = first + (team and not self.is_filler and team.first_row or 0)
  local rows = math.min(self.size, self.rows - first) --[[@as integer]]
  self.piece_first, self.piece_rows = first_of_all_ranks + 1, rows
  local piece = rows == self.rows and self.whole
    or microbatches.cut(self.whole, self.rows, first + 1, rows)
  self.piece, self.batch = piece, tables.merge(piece)
  return first_of_all_ranks, self.is_filler and 0 or rows
end

---@param batch etude.Batch
---@return any
function Workload:outputs_for(batch)
  local model = self.model
  local is_evaluating = self.pass ~= self.passes[TRAINING] and self.pass ~= self.passes[PREDICTING]
  if is_evaluating and model.eval_forward then
    return native.functions.scope(model.eval_forward, model, batch)
  end
  return model(batch)
end

function Workload:forward()
  self.outputs = self:outputs_for(self.batch)
end

---@param outputs any
---@param batch etude.Batch
---@return etude.Tensor total
---@return table<string, etude.Tensor>? parts
function Workload:total_loss(outputs, batch)
  return losses.combine(self.model:loss(outputs, batch), "the model's loss")
end

---@return etude.Tensor
function Workload:loss()
  local total, parts = self:total_loss(self.outputs, assert(self.batch))
  if parts and self.loop:replay() == 0 and not self.is_filler then
    self.loss_parts = self.loss_parts or { sums = {}, counts = {} }
    losses.add(self.loss_parts, parts, self.piece_rows)
  end
  return total
end

---Training metrics compare with the targets as they were before methods mixed or smoothed them.
---@param number integer
function Workload:measure(number)
  if number == PREDICTING and self.predictions then
    table.insert(self.predictions, self.outputs)
  end
  self.pass:measure(self.outputs, assert(number == TRAINING and self.piece or self.batch))
end

---@param number integer
function Workload:combine(number)
  assert(self.team):combine()
  if number ~= TRAINING then
    self.pass:keep_batch()
  end
end

function Workload:update()
  self.has_updated = true
  for _, optimizer in ipairs(self.options.optimizers) do
    if optimizer._update_in_lua then
      optimizer:_update_in_lua(self.compute_type)
    end
  end
end

---@param number integer
---@return boolean
function Workload:is_due(number)
  return self.passes[number].interval:is_due(self.state)
end

function Workload:log_batch()
  self.pass:keep_batch()
  self:_run_deferred()
  logging.log_batch(self)
end

---@param number integer
function Workload:log_pass(number)
  if number > TRAINING and self.loop:timestamp("eval_timestamp").batch == 0 then
    errors.fail("the '%s' loader has no batches, so there is nothing to evaluate", self.pass.label)
  end
  logging.log_pass(self, number)
end

return Workload
