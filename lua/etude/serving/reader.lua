---Opens the reader that turns raw inputs into batches, as a model's preprocessing describes it.
local errors = require("etude.errors")

local KINDS = { image = true, table = true, text = true }

---@class etude.Reader
---@field batches fun(self: etude.Reader, sources: any[], size: integer): fun(): etude.Batch?, string[]
---@field example fun(self: etude.Reader): etude.Batch
---@field restore? fun(self: etude.Reader, outputs: etude.Tensor): etude.Tensor

---@param preprocessing any
---@param tokenizer any
---@return etude.Reader
return function(preprocessing, tokenizer)
  local kind = type(preprocessing) == "table" and preprocessing.kind
  if not KINDS[kind] then
    errors.fail(
      "preprocessing must be a table whose kind is 'image', 'table' or 'text', but has %s",
      errors.describe(kind or preprocessing)
    )
  end
  return require("etude.preprocessing." .. kind)(preprocessing, tokenizer)
end
