---The unit in which a monitor logs lengths of time.
local option = require("etude.option")

local time_unit = {}

time_unit.SECONDS_IN = { seconds = 1, minutes = 60, hours = 3600, days = 86400 }

time_unit.OPTION = option.choice({
  choices = { "seconds", "minutes", "hours", "days" },
  default = "hours",
  doc = "The unit of the keys under time/.",
})

return time_unit
