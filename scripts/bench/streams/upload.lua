-- Usage: etude run upload.lua FOLDER ADDRESS
local Store = require("etude").Store

local target = Store(arg[2])
for name in pairs(Store(arg[1]):list()) do
  target:upload(name, arg[1] .. "/" .. name)
end
