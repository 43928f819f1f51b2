-- Usage: lua mock_server.lua FOLDER. Prints its port, and adds each request to FOLDER/requests.
-- It answers with the status and body in the file named as the path's last part, or else 200 {}.
local socket = require("socket")

local IDLE_SECONDS = 60

local folder = arg[1]
local server = assert(socket.bind("127.0.0.1", 0))
server:settimeout(IDLE_SECONDS)
print((select(2, server:getsockname())))
io.stdout:flush()

local function answer_for(target)
  local file <close> = io.open(folder .. "/" .. target:match("^[^?]*"):match("[^/]*$"))
  return (file and file:read("a") or "200 {}"):match("^(%d+) (.*)$")
end

local function serve(client)
  local method, target = (client:receive() or ""):match("^(%S+) (%S+)")
  local headers = {}
  while true do
    local name, value = (client:receive() or ""):match("^(.-): (.*)$")
    if not name then
      break
    end
    headers[name:lower()] = value
  end
  local length = tonumber(headers["content-length"] or "0")
  local body = length > 0 and client:receive(length) or ""
  local status, reply = answer_for(target)
  local log <close> = assert(io.open(folder .. "/requests", "a"))
  log
    :write(table.concat({ method, target, status, headers.authorization or "", body }, "\t"), "\n")
    :flush()
  client:send(
    ("HTTP/1.1 %s X\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s"):format(
      status,
      #reply,
      reply
    )
  )
end

while true do
  local client = server:accept()
  if not client then
    return
  end
  client:settimeout(IDLE_SECONDS)
  pcall(serve, client)
  client:close()
end
