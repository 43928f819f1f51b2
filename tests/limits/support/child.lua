-- Usage: etude run child.lua AREA NUMBER [AMOUNT]. Tries one case, in the current folder.
package.path = ("%s/?.lua;%s"):format(arg[0]:match("^(.*)/limits/support/"), package.path)
require("etude.trainer.defaults").progress_bar = false

local case = require("limits.cases." .. arg[1])[tonumber(arg[2])]
case.try(tonumber(arg[3] or ""))
