---The options that several loggers take.
local option = require("etude.option")
local pattern_of = require("etude.glob")

local options = {}

---@param default string
---@param doc string
---@return etude.Option
function options.path(default, doc)
  return option.custom("a path, in which only {run_name} and {rank} are filled in", function(value)
    local rest = type(value) == "string" and value:gsub("{run_name}", "_"):gsub("{rank}", "_")
    return rest and rest ~= "" and not rest:find("\0") and not rest:find("{[a-z_]+}") and value
      or nil
  end, { default = default, doc = doc })
end

---@param doc string
---@return etude.Option
function options.strings(doc)
  return option.strings({ default = {}, doc = doc })
end

---Whether any of the patterns, in which * and ? are wild, matches all of the name.
---@param patterns string[]
---@param name string
---@return boolean
function options.matches(patterns, name)
  for _, glob in ipairs(patterns) do
    if name:find(pattern_of(glob)) then
      return true
    end
  end
  return false
end

options.overwrite =
  option.boolean({ default = false, doc = "Replace a log that another run has left." })
options.rank_zero_only =
  option.boolean({ default = true, doc = "Composer's; it runs on rank 0 either way." })
options.flush_interval = option.integer({
  default = 100,
  min = 1,
  doc = "Batches between writes. Nothing waits longer than a second.",
})

---The schema of a logger that writes one file.
---@param default string Its path.
---@return etude.Schema
function options.of_file(default)
  return {
    filename = options.path(default, "Where to write."),
    flush_interval = options.flush_interval,
    overwrite = options.overwrite,
  }
end

return options
