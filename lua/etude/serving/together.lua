---Writes a model once, though all ranks ask for it.
local exchange = require("etude.dist.exchange")
local native = require("etude.native")

---The Trainer shards the weights again with its next batch.
---@param write fun(path: string, model: any, options: table)
---@param path string
---@param model any
---@param options table
return function(write, path, model, options)
  if not exchange.is_alone() and type(model) == "table" and model.parameters then
    for _, parameter in ipairs(model:parameters()) do
      if native.is_sharded(parameter) then
        native.unshard(parameter)
        native.functions.flush() -- one at a time, or this would be the peak of the whole run
      end
    end
  end
  exchange.on_rank_zero("save_model or export", write, path, model, options)
end
