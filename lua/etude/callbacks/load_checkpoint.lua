local etude = require("etude")
local loading = require("etude.checkpoints.loading")
local options = require("etude.checkpoints.options")
local tables = require("etude.tables")

local EVENTS = { "before_load", "after_load", "fit_start" }

---Loads a checkpoint, or a safetensors file of weights, besides the Trainer's load_path. In a run
---that has resumed, it adds only the weights that the run's own checkpoint lacks.
---@class etude.LoadCheckpoint: etude.Listener
---@field _has_loaded? boolean
---@overload fun(options: table): etude.LoadCheckpoint
local LoadCheckpoint = etude.callback(
  "LoadCheckpoint",
  tables.merge(options.LOADER, {
    event = etude.option.choice({
      choices = EVENTS,
      default = "after_load",
      doc = "When it loads.",
    }),
  })
)

for _, event in ipairs(EVENTS) do
  ---@param self etude.LoadCheckpoint
  ---@param state etude.State
  LoadCheckpoint[event] = function(self, state)
    if self.options.event == event and not self._has_loaded then
      loading.load(state, self.options)
      self._has_loaded = true
    end
  end
end

return LoadCheckpoint
