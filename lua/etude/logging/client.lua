---Talks to a server without waiting for it. The conversation is a coroutine, which moves on whenever
---its logger polls, while another thread makes the requests.
local class = require("etude.class")
local native = require("etude.native")
local text = require("etude.logging.text")

local REQUEST_SECONDS, LONGEST_PAUSE_SECONDS = 30, 60
local SILENCE_SECONDS, DRAIN_SECONDS = 10, 30
local QUOTED_BYTES = 300

---@class etude.Client: etude.Object
---@field authorization string The value of that header, or nothing.
---@field is_failing boolean
---@overload fun(owner: etude.Destination, talk: fun()): etude.Client
local Client = class.new("Client")

---@param url any
---@return boolean
function Client.is_url(url)
  return type(url) == "string" and url:find("^https?://[^\0- \127]+$") ~= nil
end

---@param owner etude.Destination
---@param talk fun()
function Client:init(owner, talk)
  self.owner, self.conversation, self.outbox = owner, coroutine.create(talk), native.open_http()
  self.authorization, self.is_failing = "", false
end

---Lets the conversation go on until it has to wait again.
function Client:poll()
  if coroutine.status(self.conversation) == "suspended" then
    local ran, problem = coroutine.resume(self.conversation)
    if not ran then
      self.owner:_warn("ended", "%s; training goes on without this logger", problem)
    end
  end
end

---Inside the conversation: waits until `is_ready` says so.
---@param is_ready fun(): any
function Client:wait(is_ready)
  self.is_idle = true
  while not is_ready() do
    coroutine.yield()
  end
  self.is_idle = false
end

---@param method "GET"|"POST"
---@param url string
---@param body? string
---@return integer status 0 if there was no answer.
---@return string body Or the reason.
function Client:_attempt(method, url, body)
  local message = table.concat({ method, url, self.authorization, body or "" }, "\0")
  if not self.outbox:post("request", message, REQUEST_SECONDS * 1000) then
    return 0, "the request is too large"
  end
  local reply = ""
  while reply == "" do
    coroutine.yield()
    reply = self.outbox:take_replies() or ""
  end
  local status, rest = reply:match("^(%d+) (.*)$")
  return math.tointeger(tonumber(status)) or 0, rest or "no reply"
end

---@param status integer
---@param body string
---@return string
function Client.explain(status, body)
  local said = text.clipped(text.valid(body), QUOTED_BYTES)
  return status == 0 and said or ("the server answered %d: %s"):format(status, said)
end

---Inside the conversation: makes a request, and repeats it for as long as the server is out of
---reach or overloaded.
---@param method "GET"|"POST"
---@param url string
---@param body? string
---@return integer status
---@return string body
function Client:request(method, url, body)
  local pause = 1
  while true do
    local status, reply = self:_attempt(method, url, body)
    self.is_failing = status == 0 or status == 408 or status == 429 or status >= 500
    if not self.is_failing then
      return status, reply
    end
    self.owner:_warn(
      "network",
      "%s; training goes on, and it is tried again",
      Client.explain(status, reply)
    )
    self.retry_at = native.functions.now() + pause
    while native.functions.now() < self.retry_at do
      coroutine.yield()
    end
    self.is_failing, pause = false, math.min(2 * pause, LONGEST_PAUSE_SECONDS)
  end
end

---Waits until there is nothing more to say. A failure or a silent server ends the wait, and after
---a silence there is no more waiting until it answers.
---@return boolean done
function Client:drain()
  local deadline = native.functions.now() + DRAIN_SECONDS
  self.retry_at = 0
  self:poll()
  while
    not self.is_idle
    and not self.is_failing
    and coroutine.status(self.conversation) == "suspended"
  do
    local left =
      math.min(deadline - native.functions.now(), self.is_silent and 0 or SILENCE_SECONDS)
    self.is_silent = not self.outbox:flush(left)
    if self.is_silent then
      self.owner:_warn("network", "the server is too slow, and has not been sent everything")
      return false
    end
    self:poll()
  end
  return self.is_idle
end

function Client:close()
  self.outbox:close(0)
end

return Client
