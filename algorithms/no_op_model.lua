local etude = require("etude")
local option = etude.option

local OPTIONS = { target_key = option.string({ default = "target", doc = "The batch's field." }) }

---One weight times the target.
---@class NoOp: etude.Model
---@field weights etude.Tensor
---@field target_key string
---@overload fun(target_key: string): NoOp
local NoOp = etude.model("NoOp")

---@param target_key string
function NoOp:init(target_key)
  self.weights = etude.nn.Parameter(etude.tensor({ 1.5 }))
  self.target_key = target_key
end

---@param batch etude.Batch
---@return etude.Tensor
function NoOp:eval_forward(batch)
  return etude.batch_field(batch, self.target_key):float()
end

---@param batch etude.Batch
---@return etude.Tensor
function NoOp:forward(batch)
  return self:eval_forward(batch) * self.weights
end

---@param outputs etude.Tensor
---@param batch etude.Batch
---@return etude.Tensor
function NoOp:loss(outputs, batch)
  return etude.mse_loss(outputs, self:eval_forward(batch))
end

---In place, since a checkpoint's surgery is replayed on whatever model the loading run has.
local apply_no_op_model = etude.surgery.define("no_op_model", OPTIONS, function(model, options)
  for key in pairs(model) do
    rawset(model, key, nil)
  end
  for key, value in pairs(NoOp(options.target_key)) do
    rawset(model, key, value)
  end
  setmetatable(model, NoOp --[[@as table]])
  return 1
end)

---Replaces the model by one that costs nothing, to time the data alone.
---@class NoOpModel: etude.Algorithm
---@field options { target_key: string }
---@overload fun(options?: { target_key?: string }): NoOpModel
local NoOpModel = etude.algorithm("NoOpModel", OPTIONS, {
  phase = "layout", -- after the surgeries, which would find nothing in it
  conflicts = { "CutMix", "LabelSmoothing", "MixUp", "SelectiveBackprop" }, -- they need logits
})

NoOpModel.functional = { apply_no_op_model = apply_no_op_model }

---@param state etude.State
function NoOpModel:init(state)
  local stand_in = NoOp(self.options.target_key)
  apply_no_op_model(stand_in, self.options)
  for _, optimizer in ipairs(state.optimizers) do
    -- The first binding refuses a rule that matches nothing, so it is to the true model.
    optimizer:bind(optimizer.target or state.model):bind(stand_in)
  end
  state.model = stand_in
end

return NoOpModel
