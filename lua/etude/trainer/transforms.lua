---The transforms that listeners add to the training images. The user's loader and data set are
---never changed, so nothing else that reads them is, and a failed fit leaves nothing to undo.
local class = require("etude.class")
local errors = require("etude.errors")
local tables = require("etude.tables")

---@class etude.RunTransforms: etude.Object
---@field private _steps any[] Replaced at each change, since data sets remember a list by identity.
---@overload fun(): etude.RunTransforms
local RunTransforms = class.new("RunTransforms")

function RunTransforms:init()
  self._steps = {}
end

---@param loader any
---@param steps any[]
---@return etude.Batches
local function extend(loader, steps)
  local extended = loader.with_steps and loader:with_steps(steps)
  if not extended then
    local last = steps[#steps]
    errors.fail(
      "%s acts on 8-bit images as they are loaded, so the train_dataloader must be a data.Loader "
        .. "of ImageFolder, ImagePairs, CIFAR, MNIST or IDX data, or of a data set with the method "
        .. "with_steps",
      type(last) == "table" and last.name or "an inserted transform"
    )
  end
  return extended
end

---@private
---@param step any
---@return integer?
function RunTransforms:_place_of(step)
  for place, own in ipairs(self._steps) do
    if own == step then
      return place
    end
  end
  return nil
end

---@param step any
---@param loader? etude.Batches Tried at once, so that a refusal points at the caller.
---@return boolean inserted
function RunTransforms:insert(step, loader)
  if type(step) ~= "table" and type(step) ~= "function" then
    errors.fail("insert_transform needs a transform or a function, not %s", errors.describe(step))
  elseif self:_place_of(step) then
    return false
  end
  local steps = tables.merge(self._steps)
  table.insert(steps, step)
  if loader then
    extend(loader, steps)
  end
  self._steps = steps
  return true
end

---@param step any
---@return boolean removed
function RunTransforms:remove(step)
  local place = self:_place_of(step)
  if place then
    self._steps = tables.merge(self._steps)
    table.remove(self._steps, place)
  end
  return place ~= nil
end

---@param loader etude.Batches
---@return etude.Batches
function RunTransforms:apply_to(loader)
  return #self._steps > 0 and extend(loader, self._steps) or loader
end

return RunTransforms
