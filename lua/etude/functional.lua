---The module `etude.functional`: the methods as plain functions, for a loop of one's own. Each
---algorithm's file lists its own, so a new method is registered nowhere.
local lazy = require("etude.lazy")
local native = require("etude.native")

local functions = {}
for _, file in ipairs(native.list_modules("etude.algorithms.")) do
  for name, form in pairs(require("etude.algorithms." .. file).functional or {}) do
    functions[name] = native.keeping_caller(form)
  end
end

return lazy.table("etude.functional", functions, {})
