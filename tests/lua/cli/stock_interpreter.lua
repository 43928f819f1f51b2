-- lua5.4 stock_interpreter.lua FOLDER: the module in FOLDER works without the command.
package.cpath = arg[1] .. "/?.so"
local etude = require("etude")

local weight = etude.tensor({ { 1, 2 }, { 3, 4 } }, "float32"):requires_grad()
local total = weight:matmul(weight):sum()
total:backward()
assert(total:item() == 7 + 10 + 15 + 22)
assert(weight.grad:totable()[1][1] == (1 + 2) + (1 + 3))
assert(not require("etude.trainer.defaults").progress_bar, "only the command shows progress")
