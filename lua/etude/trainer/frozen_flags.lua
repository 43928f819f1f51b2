---Which parameters a run has frozen or thawed, so that it resumes with the same. The flags that it
---has never touched stay the recipe's, which may have been changed on purpose.
local class = require("etude.class")
local errors = require("etude.errors")

---@class etude.FrozenFlags: etude.Object
---@field was_frozen table<string, boolean> When the Trainer was made.
---@field is_touched table<string, boolean>
---@field loaded? table<string, boolean> Until the next fit begins.
---@overload fun(model: etude.Module): etude.FrozenFlags
local FrozenFlags = class.new("FrozenFlags")

---@param model etude.Module
function FrozenFlags:init(model)
  self.was_frozen, self.is_touched = {}, {}
  for name, parameter in model:named_parameters() do
    self.was_frozen[name] = not parameter:needs_grad() or nil
  end
end

---@param model etude.Module
---@return table<string, boolean> # Whether it is trained, for each that has been seen changed.
function FrozenFlags:observe(model)
  local flags = {}
  for name, parameter in model:named_parameters() do
    local is_trained = parameter:needs_grad()
    if self.is_touched[name] or is_trained == (self.was_frozen[name] == true) then
      self.is_touched[name], flags[name] = true, is_trained
    end
  end
  return flags
end

---@param model etude.Module
---@param flags table<string, boolean>
function FrozenFlags:restore(model, flags)
  for name, parameter in model:named_parameters() do
    if type(flags[name]) == "boolean" then
      self.is_touched[name] = true
      parameter:requires_grad(flags[name])
    elseif flags[name] ~= nil then
      errors.fail("the saved requires_grad of '%s' must be true or false", name)
    end
  end
  self.loaded = flags
end

---A recipe runs again up to the fit that it resumes, and may set flags that the run changed later.
---@param model etude.Module
---@param fits etude.Fits
function FrozenFlags:begin_fit(model, fits)
  local is_resumed = fits.saved and fits.saved.origin == fits.current.origin
  if is_resumed and self.loaded then
    self:restore(model, self.loaded)
  end
  self.loaded = nil
  self:observe(model)
end

return FrozenFlags
