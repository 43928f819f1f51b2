-- Usage: etude run -n N play.lua FILE FOLDER [PATTERN]. See ranks.lua.
package.path = ("%s/../../../?.lua;%s"):format(arg[0]:match("^(.*)/"), package.path)
require("etude.trainer.defaults").progress_bar = false
local etude = require("etude")
local tables = require("etude.tables")

local file, folder, pattern = ...
local scenarios, results = require("lua.dist.support." .. file), {}
for _, name in ipairs(tables.sorted_keys(scenarios)) do
  if name:find(pattern or "") then
    local played, result = xpcall(scenarios[name], debug.traceback, folder)
    results[name] = played and result or error(("%s: %s"):format(name, result), 0)
  end
end
local output <close> = assert(io.open(("%s/%d.result"):format(folder, etude.dist.rank()), "wb"))
output:write(require("etude.dist.packing").pack(results))
