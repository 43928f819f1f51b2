---Refuses to resume a run that started from other pretrained weights. Its checkpoint would replace
---those that were asked for, and report its own score.
local etude = require("etude")
local option = etude.option

local SameStart = etude.callback("SameStart", { source = option.string({ default = "default" }) })

---@param state etude.State
function SameStart:after_load(state)
  if self.source and self.source ~= self.options.source then
    local message = "the run '%s' has started from other weights, '%s'; give another run_name"
    etude.fail(message, state.run_name, self.source)
  end
  self.source = self.options.source
end

return SameStart
