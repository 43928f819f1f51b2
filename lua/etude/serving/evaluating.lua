---Eval mode without gradients for the rest of a block, after which each module is as it was.
local etude = require("etude")

---@class etude.Evaluation
---@field forward fun(batch: any): any What a Trainer would call to evaluate.

---@param model any A module.
---@return etude.Evaluation guard For a <close> variable.
return function(model)
  local in_eval_mode = model:eval_until_closed()

  local function forward(batch)
    if type(model.eval_forward) == "function" then
      return etude.scope(model.eval_forward, model, batch)
    end
    return model(batch)
  end

  local without_gradients = etude.no_grad()
  return setmetatable({ forward = forward }, {
    __close = function()
      local _ <close> = without_gradients
      local _ <close> = in_eval_mode
    end,
  })
end
