-- A web server on loopback: `local server <close> = mock.start()`.
local command = require("support.command")
local native = require("etude.native")
local suite = require("support.suite")

local Server = {}
Server.__index = Server

-- Sets the answer to requests whose path ends in `name`, as in "404 {}".
function Server:answer(name, answer)
  self.folder:write(name, answer)
end

-- Those whose path ends in `name`, or all.
function Server:requests(name)
  local found = {}
  for line in self.folder:read("requests"):gmatch("[^\n]+") do
    local method, target, status, authorization, body = line:match("^(.-)\t(.-)\t(.-)\t(.-)\t(.*)$")
    if not name or target:match("^[^?]*"):match("[^/]*$") == name then
      found[#found + 1] = {
        method = method,
        target = target,
        status = tonumber(status),
        authorization = authorization,
        body = body ~= "" and assert(native.decode_json(body)) or nil,
      }
    end
  end
  return found
end

function Server:__close()
  os.execute("kill " .. self.pid)
  self.output:close()
  self.folder:remove()
end

local mock = {}

-- `script` is another server, which takes the same folder and prints its port likewise.
function mock.start(script)
  local folder = command.temporary_folder()
  folder:write("requests", "")
  script = suite.root .. (script or "/tests/lua/loggers/support/mock_server.lua")
  local line = ("echo $$; exec %s run %s %s"):format(
    command.quote(suite.command),
    command.quote(script),
    command.quote(folder.path)
  )
  local output = assert(io.popen(line))
  local pid, port = output:read("n", "n")
  return setmetatable(
    { folder = folder, output = output, pid = pid, url = "http://127.0.0.1:" .. port },
    Server
  )
end

return mock
