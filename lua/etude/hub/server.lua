---Asks the hub about a file, and fetches it. Nothing that the server says is trusted with a path.
local Cache = require("etude.hub.cache")
local address = require("etude.store.address")
local disk = require("etude.disk")
local errors = require("etude.errors")
local native = require("etude.native")
local progress = require("etude.progress")
local settings = require("etude.hub.settings")

local MOST_REDIRECTS, MOST_ATTEMPTS = 10, 100
local DOWNLOAD_SECONDS, LONGEST_PAUSE_SECONDS = 24 * 3600, 60
local TRANSIENT = { [408] = true, [429] = true }

---@class etude.hub.Request
---@field model string
---@field name string
---@field revision string

---@class etude.hub.Facts
---@field commit string
---@field etag string
---@field bytes integer

---@class etude.hub.Answer: etude.HttpAnswer
---@field headers table<string, string> By lower-case name.

local server = {}

---The seconds before each new attempt, counted since bytes last arrived.
server.pauses = { 0.5, 1, 2, 4 }

---@param request etude.hub.Request
---@param format string
---@param ... any
local function fail(request, format, ...)
  errors.fail("cannot fetch %s of '%s': %s", request.name, request.model, format:format(...))
end

---@param request etude.hub.Request
---@param revision string
---@return string
local function address_of(request, revision)
  local name = request.name:gsub("[^/]+", address.escaped_part)
  revision = address.escaped_part(revision)
  return ("%s/%s/resolve/%s/%s"):format(settings.endpoint(), request.model, revision, name)
end

---@param url string
---@return string origin The scheme, the host and the port.
local function origin_of(url)
  return (url:match("^%a+://[^/?#]*") or ""):lower()
end

---One request. Only the hub itself is shown the token, and not the hosts that it redirects to.
---@param request etude.hub.Request
---@param url string
---@param ... any The later arguments of native.http_exchange.
---@return etude.hub.Answer
local function exchange(request, url, ...)
  local token = origin_of(url) == origin_of(settings.endpoint()) and settings.token() or nil
  local answer, failure = native.http_exchange(url, token, ...)
  if not answer then
    fail(request, "%s", failure)
  end
  ---@cast answer etude.hub.Answer
  answer.headers = {}
  for name, value in answer.header_lines:gmatch("\n([%w-]+):[ \t]*([^\r\n]*)") do
    answer.headers[name:lower()] = value
  end
  return answer
end

---Follows redirects, except one that tells all about a file that is stored elsewhere.
---@param request etude.hub.Request
---@param url string
---@param timeout number
---@param silence number
---@param path? string
---@param ... any
---@return etude.hub.Answer
local function follow(request, url, timeout, silence, path, ...)
  local commit, answer
  for _ = 0, MOST_REDIRECTS do
    answer = exchange(request, url, timeout, silence, path, ...)
    commit = commit or answer.headers["x-repo-commit"]
    answer.headers["x-repo-commit"] = commit
    if not answer.redirect or not path and answer.headers["x-linked-size"] then
      return answer
    elseif origin_of(url):find("^https") and not origin_of(answer.redirect):find("^https") then
      fail(request, "the server redirects to an address that is not encrypted")
    end
    url = answer.redirect
  end
  fail(request, "the server redirects more than %d times", MOST_REDIRECTS)
  return answer
end

---@param answer etude.hub.Answer
---@return string? trouble What went wrong, if it may go better next time.
local function trouble_of(answer)
  if answer.status >= 500 or TRANSIENT[answer.status] then
    return "the server answers with status " .. answer.status
  end
  return answer.status < 400 and answer.problem or nil
end

---@param answer etude.hub.Answer
---@param seconds number
local function pause(answer, seconds)
  local asked = tonumber((answer.headers["retry-after"] or ""):match("^%d+$") or 0)
  native.pause(math.min(math.max(seconds, asked), LONGEST_PAUSE_SECONDS))
end

---@param answer etude.hub.Answer
---@param revision string
---@return string
local function explain_refusal(answer, revision)
  local status, code = answer.status, answer.headers["x-error-code"]
  local advice = settings.token() and "check that your token is valid and may read it"
    or "set HF_TOKEN to a token that may read it"
  local reason = "the server refuses"
  if code == "RevisionNotFound" then
    reason = ("the model has no revision '%s'"):format(revision)
  elseif code == "GatedRepo" then
    reason = "the model is gated; accept its terms on its page, and " .. advice
  elseif status == 401 or status == 404 then
    reason = "there is no such folder, and no such public model; if it is private, " .. advice
  elseif status == 403 then
    reason = "access is forbidden; " .. advice
  end
  return ("%s (status %d)"):format(reason, status)
end

---@param request etude.hub.Request
---@param answer etude.hub.Answer
---@return etude.hub.Facts
local function facts_of(request, answer)
  local headers = answer.headers
  local tag = headers["x-linked-etag"] or headers.etag or ""
  local size = headers["x-linked-size"] or headers["content-length"] or ""
  local facts = {
    commit = headers["x-repo-commit"],
    etag = tag:gsub("^W/", ""):match('^"?([A-Za-z0-9_-]+)"?$'),
    bytes = size:find("^%d+$") and math.tointeger(tonumber(size)),
  }
  if not (Cache.is_commit(facts.commit) and facts.etag and #facts.etag <= 128 and facts.bytes) then
    fail(request, "the answer has no valid commit, ETag and size; check HF_ENDPOINT and any proxy")
  end
  return facts
end

---@class etude.hub.Finding
---@field facts? etude.hub.Facts If the file exists.
---@field absent_from? string The commit that lacks it, if the server says.
---@field trouble? string Why the server could not be asked.
---@field refusal? string Why it would not tell.

---@param request etude.hub.Request
---@param patient boolean Whether to try again.
---@return etude.hub.Finding
function server.look_up(request, patient)
  local url = address_of(request, request.revision)
  local seconds = settings.seconds("HF_HUB_ETAG_TIMEOUT", 10)
  local answer = follow(request, url, seconds, seconds)
  for _, waiting in ipairs(patient and server.pauses or {}) do
    if trouble_of(answer) and answer.status > 0 then
      pause(answer, waiting)
      answer = follow(request, url, seconds, seconds)
    end
  end

  local code, commit = answer.headers["x-error-code"], answer.headers["x-repo-commit"]
  if trouble_of(answer) then
    return { trouble = trouble_of(answer) }
  elseif answer.status == 404 and (not code or code == "EntryNotFound") then
    return { absent_from = Cache.is_commit(commit) and commit or nil }
  elseif answer.status >= 400 then
    return { refusal = explain_refusal(answer, request.revision) }
  end
  return { facts = facts_of(request, answer) }
end

---The ETag of a large file is its SHA-256, and that of a small one is its hash in Git.
---@param path string
---@param facts etude.hub.Facts
---@return boolean
local function is_intact(path, facts)
  local digits = not facts.etag:find("[^0-9a-f]") and #facts.etag
  if digits == 64 then
    return native.file_digest(path, "sha256") == facts.etag
  end
  return digits ~= 40 or native.file_digest(path, "sha1", "blob " .. facts.bytes) == facts.etag
end

---Asks once for what the file lacks.
---@param request etude.hub.Request
---@param facts etude.hub.Facts
---@param path string
---@param on_progress? fun(held: integer)
---@return etude.hub.Answer
local function continue(request, facts, path, on_progress)
  local held = disk.size_of(path) or 0
  local url = address_of(request, facts.commit)
  local silence = settings.seconds("HF_HUB_DOWNLOAD_TIMEOUT", 30)
  local answer = follow(request, url, DOWNLOAD_SECONDS, silence, path, facts.bytes, on_progress)
  local start = (answer.headers["content-range"] or ""):match("^bytes (%d+)")
  if answer.status == 416 or answer.status == 206 and start ~= tostring(held) then
    os.remove(path)
  elseif answer.status >= 400 and not trouble_of(answer) then
    fail(request, "%s", explain_refusal(answer, request.revision))
  end
  return answer
end

---Completes the file at `path`, which an earlier download may have begun, and checks it.
---@param request etude.hub.Request
---@param facts etude.hub.Facts
---@param path string
function server.fetch(request, facts, path)
  local is_shown = not settings.is_set("HF_HUB_DISABLE_PROGRESS_BARS")
  local meter <close> = is_shown and progress(request.model .. "/" .. request.name, facts.bytes)
    or nil
  local most_held, failures, trouble = disk.size_of(path) or 0, 0, nil
  local may_start_over = true
  for _ = 1, MOST_ATTEMPTS do
    local held = disk.size_of(path)
    if held == facts.bytes and is_intact(path, facts) then
      return
    elseif held and held >= facts.bytes then
      os.remove(path)
      if not may_start_over then
        fail(request, "what arrived does not have the checksum %s", facts.etag)
      end
      most_held, may_start_over = 0, false
    end

    local answer = continue(request, facts, path, meter and meter.update)
    held = disk.size_of(path) or -1
    if held < facts.bytes then
      trouble = trouble_of(answer) or "the server sent only a part of it"
      failures, most_held = held > most_held and 1 or failures + 1, math.max(held, most_held)
      if not server.pauses[failures] then
        break
      end
      pause(answer, server.pauses[failures])
    end
  end
  fail(request, "%s; run again to go on from where it stopped", trouble)
end

return server
