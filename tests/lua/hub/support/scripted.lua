-- A hub on loopback that gives the answers queued for it, in order.
local mock = require("lua.loggers.support.mock")
local utils = require("pl.utils")

local scripted = {}

-- An answer whose Content-Length is that of `body`, unless the headers say otherwise.
function scripted.answer(status, headers, body)
  local lines = { ("HTTP/1.1 %d X"):format(status), "Connection: close" }
  for name, value in pairs(headers or {}) do
    lines[#lines + 1] = name .. ": " .. value
  end
  if not (headers or {})["Content-Length"] then
    lines[#lines + 1] = "Content-Length: " .. #(body or "")
  end
  return table.concat(lines, "\r\n") .. "\r\n\r\n" .. (body or "")
end

function scripted.start()
  local server, queued = mock.start("/tests/lua/hub/support/scripted_server.lua"), 0

  function server.queue(...)
    for _, answer in ipairs({ ... }) do
      queued = queued + 1
      server.folder:write("answer-" .. queued, answer)
    end
  end

  -- The head of a request, or nil if there have been fewer.
  function server.request(number)
    return (utils.readfile(server.folder.path .. "/request-" .. number))
  end

  return server
end

return scripted
