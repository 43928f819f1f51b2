---Gives a model the surgeries that a checkpoint's had, before the weights are read.
local errors = require("etude.errors")
local tables = require("etude.tables")

local replaying = {}

---So that the algorithm "BlurPool" is the surgery "blurpool".
---@param name any
---@return string
local function squashed(name)
  return (tostring(name):gsub("_", ""):lower())
end

---@param record etude.SurgeryStep[]
---@param name string Of a surgery, or of its algorithm.
---@return etude.SurgeryStep[]
function replaying.without(record, name)
  local left = {}
  for _, step in ipairs(record) do
    if type(step) ~= "table" or squashed(step.name) ~= squashed(name) then
      left[#left + 1] = step
    end
  end
  return left
end

---@param model etude.Module
---@param record any As it was stored; nil in a checkpoint of a model without surgery.
---@param excluded? string[]
function replaying.apply(model, record, excluded)
  if record ~= nil and not tables.is_list(record) then
    errors.fail("the saved surgery must be a list, but is %s", errors.describe(record))
  end
  record = record or {}
  for _, name in ipairs(excluded or {}) do
    record = replaying.without(record, name)
  end
  for _, name in ipairs(record[1] and require("etude.surgery").replay(model, record) or {}) do
    errors.warn(
      "the saved model had %s, which this run lacks, so it has been applied; "
        .. "load_exclude_algorithms leaves it out",
      name
    )
  end
end

return replaying
