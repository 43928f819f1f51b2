-- Runs busted inside the command: build/etude run tests/support/run_specs.lua SPEC... [FLAG...]
local path = require("pl.path")

local tests = path.dirname(path.dirname(path.abspath(arg[0])))
package.path = ("%s/?.lua;%s"):format(tests, package.path)
require("support.suite").command = path.abspath(arg[-1])
require("etude.trainer.defaults").progress_bar = false

-- Insulation would load our modules afresh for each file, while the engine stays the same.
table.insert(arg, 1, "--no-auto-insulate")
table.insert(arg, 1, "--loaders=lua")
require("busted.runner")({ standalone = false })
