-- Usage: etude run faulty_server.lua FOLDER [ADDRESS]. Prints its port, and serves FOLDER/files with
-- ranges and a little of S3: writes, parts, and listings of two keys a page.
-- It checks no signature.
--
-- FOLDER/faults/NAME lists what befalls the next requests for a file of that name, one a line. A
-- line that ends in * stays. "METHOD fault" is only for that method, and "whole fault" only for
-- requests without a range.
local dir = require("pl.dir")
local path = require("pl.path")
local socket = require("socket")
local utils = require("pl.utils")

local IDLE_SECONDS, LOOK_SECONDS, PAGE_KEYS = 120, 0.02, 2
local ENTITIES = { ["&"] = "&amp;", ["<"] = "&#60;" }

local folder = arg[1]
local log = assert(io.open(folder .. "/requests", "a"))
local listener = assert(socket.bind(arg[2] or "127.0.0.1", 0, 128))
print((select(2, listener:getsockname())))
io.stdout:flush()

local function unescaped(text)
  return (
    text:gsub("%%(%x%x)", function(digits)
      return string.char(tonumber(digits, 16))
    end)
  )
end

local function read_request(client)
  local method, target = (client:receive() or ""):match("^(%u+) (%S+)")
  local request =
    { client = client, method = assert(method), target = target, headers = {}, query = {} }
  repeat
    local name, value = assert(client:receive()):match("^(.-):%s*(.*)$")
    request.headers[name and name:lower() or ""] = value
  until not name
  for name, value in (target:match("%?(.*)") or ""):gmatch("([^&=]+)=([^&]*)") do
    request.query[name] = unescaped(value)
  end
  local length = tonumber(request.headers["content-length"] or 0)
  request.body = length > 0 and assert(client:receive(length)) or ""
  request.file = folder .. "/files" .. unescaped(target:match("^[^?]*"))
  return request
end

local function next_fault(request)
  local list = folder .. "/faults/" .. path.basename(request.file)
  local line, rest = (path.isfile(list) and utils.readfile(list) or ""):match("^([^\n]+)\n?(.*)$")
  local condition, fault, stays =
    (line or ""):match("^(%a+ )") or "", (line or ""):match("([^ *]+)(%*?)$")
  local is_whole = condition == "whole " and not request.headers.range
  if not fault or condition ~= "" and condition ~= request.method .. " " and not is_whole then
    return nil
  elseif stays == "" then
    utils.writefile(list, rest)
  end
  return fault
end

local function listing(request)
  local keys, query, parts = {}, request.query, { "<ListBucketResult>" }
  for _, file in ipairs(path.isdir(request.file) and dir.getallfiles(request.file) or {}) do
    local key = file:match("/files/[^/]*/+(.*)$")
    local is_wanted = key:sub(1, #query.prefix) == query.prefix
      and key > (query["continuation-token"] or "")
    keys[#keys + 1] = is_wanted and key or nil
  end
  table.sort(keys)
  for index = 1, math.min(#keys, PAGE_KEYS) do
    local entry = "<Contents><Key>%s</Key><Size>%d</Size></Contents>"
    parts[#parts + 1] =
      entry:format(keys[index]:gsub("[&<]", ENTITIES), path.getsize(request.file .. keys[index]))
  end
  local token = (keys[PAGE_KEYS] or ""):gsub("[&<]", ENTITIES)
  local ending = "<IsTruncated>%s</IsTruncated><NextContinuationToken>%s</NextContinuationToken>"
  return 200, table.concat(parts) .. ending:format(#keys > PAGE_KEYS, token)
end

local function store(file, contents)
  dir.makepath(path.dirname(file))
  assert(utils.writefile(folder .. "/incoming", contents, true))
  assert(os.rename(folder .. "/incoming", file))
end

local parts = {}

local function change(request)
  if request.query.uploads then
    parts = {}
    return 200, "<UploadId>an id</UploadId>"
  elseif request.query.partNumber then
    parts[tonumber(request.query.partNumber)] = request.body
  elseif request.method == "POST" then
    store(request.file, table.concat(parts))
    return 200, "<CompleteMultipartUploadResult></CompleteMultipartUploadResult>"
  elseif request.method == "PUT" then
    store(request.file, request.body)
  elseif not request.query.uploadId then
    os.remove(request.file)
  end
  return 200, ""
end

local function contents(request, fault)
  local body = path.isfile(request.file) and utils.readfile(request.file, true)
  if not body then
    return 404, "<Error><Code>NoSuchKey</Code></Error>"
  elseif fault == "corrupt" then
    body = body:sub(1, -10) .. string.char(body:byte(-9) ~ 1) .. body:sub(-8)
  elseif fault == "shorten" or fault == "lengthen" then
    body = fault == "shorten" and body:sub(1, -2) or body .. "more"
  end
  local first, last = (request.headers.range or ""):match("^bytes=(%d+)%-(%d*)$")
  if not first or fault == "unranged" then
    return 200, body
  elseif tonumber(first) >= #body then
    return 416, ""
  end
  last = math.min(tonumber(last) or math.huge, #body - 1)
  return 206,
    body:sub(first + 1, last + 1),
    ("Content-Range: bytes %d-%d/%d\r\n"):format(first, last, #body)
end

local function answer_to(request, fault)
  if tonumber(fault) then
    local page = "<Error><Code>Refused</Code><Message>%s</Message></Error>"
    return tonumber(fault), page:format(request.headers.authorization or request.target)
  elseif fault and fault:find("/") then
    return 302, "", ("Location: %s\r\n"):format(fault)
  elseif request.query["list-type"] then
    return listing(request)
  elseif request.method == "GET" then
    return contents(request, fault)
  end
  return change(request)
end

local waiting, stalled = {}, {}

-- "hold" keeps a request waiting until the fault is gone. "stall" and "trail" never end it.
local function serve(request)
  local fault, client = next_fault(request), request.client
  if fault == "hold" then
    return table.insert(waiting, request)
  end
  local status, body, headers = answer_to(request, fault)
  local note = ("%s %s"):format(request.headers.range or "", request.headers.authorization or "")
  log:write(table.concat({ request.method, request.target, status, note, "\n" }, "\t")):flush()
  local head = 'HTTP/1.1 %d X\r\nConnection: close\r\nETag: "tag"\r\nContent-Length: %d\r\n%s\r\n'
  local is_cut = fault == "truncate" or fault == "reset" or fault == "trail"
  if fault ~= "stall" then
    client:send(
      head:format(status, #body, headers or "") .. body:sub(1, is_cut and #body // 2 or -1)
    )
  end
  if fault == "stall" or fault == "trail" then
    return table.insert(stalled, client)
  end
  client:setoption("linger", { on = fault == "reset", timeout = 0 })
  client:close()
end

while true do
  listener:settimeout(waiting[1] and LOOK_SECONDS or IDLE_SECONDS)
  local client, held = listener:accept(), waiting
  if not (client or held[1]) then
    return
  end
  waiting = {}
  for _, request in ipairs(held) do
    serve(request)
  end
  local is_request, request = pcall(function()
    client:settimeout(IDLE_SECONDS)
    return read_request(client)
  end)
  if is_request then
    serve(request)
  end
end
