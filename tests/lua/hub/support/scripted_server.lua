-- Usage: lua scripted_server.lua FOLDER. Prints its port. It saves the head of request N as
-- FOLDER/request-N, and sends FOLDER/answer-N as it is. An empty answer is silence.
local socket = require("socket")

local IDLE_SECONDS = 60

local folder = arg[1]
local server = assert(socket.bind("127.0.0.1", 0))
server:settimeout(IDLE_SECONDS)
print((select(2, server:getsockname())))
io.stdout:flush()

local function serve(client, number)
  local lines = {}
  repeat
    lines[#lines + 1] = client:receive() or ""
  until lines[#lines] == ""
  local log <close> = assert(io.open(folder .. "/request-" .. number, "w"))
  log:write(table.concat(lines, "\n")):flush()

  local file <close> = io.open(folder .. "/answer-" .. number, "rb")
  local answer = file and file:read("a") or "HTTP/1.1 418 Unscripted\r\n\r\n"
  if answer == "" then
    client:receive()
  end
  client:send(answer)
end

for number = 1, math.maxinteger do
  local client = server:accept()
  if not client then
    return
  end
  client:settimeout(IDLE_SECONDS)
  pcall(serve, client, number)
  client:close()
end
