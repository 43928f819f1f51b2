---A file that a logger appends to in the background, and that a resumed run cuts back.
local address = require("etude.store.address")
local class = require("etude.class")
local errors = require("etude.errors")
local native = require("etude.native")

local WAIT_SECONDS = 5
local COPY_BYTES = 1 << 20
local STARTS_AGAIN = "%s %s; it starts again, and is kept as %s"

---The file that is open under each path, so that a second Trainer takes over from the first.
---@type table<string, etude.LogFile>
local open_files = setmetatable({}, { __mode = "v" })

---@class etude.LogFileLayout
---@field path string Or a URL.
---@field header string The file starts with it.
---@field is_own? fun(file: file*): boolean By default, whether it starts with the header.
---@field overwrite? boolean By default, the logger's option.

---@class etude.LogFile: etude.Object
---@field path string
---@field remote? etude.RemoteLog Where the file goes, if it is only a stand-in.
---@field bytes integer How long it is once all has been written.
---@field resumed boolean
---@field found_bytes integer How long it was.
---@field untouched boolean The cut waits for a write, so that rerunning a finished run loses nothing.
---@overload fun(owner: etude.Destination, layout: etude.LogFileLayout, saved_bytes?: integer): etude.LogFile
local LogFile = class.new("LogFile")

---@param path string
---@param layout etude.LogFileLayout
---@return integer bytes
---@return boolean is_own
local function inspect(path, layout)
  local bytes = native.log_file_bytes(path)
  local file <close> = bytes > 0 and io.open(path, "rb") or nil
  if not file then
    return bytes, bytes == 0
  elseif layout.is_own then
    return bytes, layout.is_own(file)
  end
  local start = file:read(#layout.header) or ""
  return bytes, start == layout.header:sub(1, #start)
end

---A free name beside the file. TensorBoard would show any file with "tfevents" in its name.
---@param path string
---@return string
local function name_for_copy(path)
  local stem, count = path:gsub("tfevents([^/]*)$", "events%1"), 1
  while native.log_file_bytes(("%s.earlier-%d"):format(stem, count)) > 0 do
    count = count + 1
  end
  return ("%s.earlier-%d"):format(stem, count)
end

---Not by renaming, since the path may be a link that has to stay.
---@param path string
---@param copy_path string
local function copy(path, copy_path)
  local from <close> = assert(io.open(path, "rb"))
  local to <close> = assert(io.open(copy_path, "wb"))
  for piece in from:lines(COPY_BYTES) do
    assert(to:write(piece))
  end
  assert(to:flush())
end

---Keeps a log of this run that it is about to start again.
---@param owner etude.Destination
---@param path string
---@param reason string
---@param remote? etude.RemoteLog
local function keep_earlier(owner, path, reason, remote)
  if remote then
    return owner:_warn("earlier", STARTS_AGAIN, remote.address, reason, remote:keep_earlier())
  end
  local copy_path = name_for_copy(path)
  local copied, problem = pcall(copy, path, copy_path)
  if not copied then
    os.remove(copy_path)
    local refusal = "%s logger: %s %s, and no copy of it can be kept (%s); move it away"
    local cause = errors.cause(problem)
    errors.fail(refusal, owner.class_name, path, reason, cause)
  end
  owner:_warn("earlier", STARTS_AGAIN, path, reason, copy_path)
end

---@param owner etude.Destination
---@param layout etude.LogFileLayout
---@param saved_bytes? integer
function LogFile:init(owner, layout, saved_bytes)
  local remote = address.is_remote(layout.path)
      and require("etude.logging.remote_log")(owner, layout.path)
    or nil
  local path, shown =
    remote and remote.path or address.as_path(layout.path), address.shown(layout.path)
  local earlier = open_files[path]
  if earlier and earlier.owner._state == owner._state and earlier.owner ~= owner then
    errors.fail("two loggers write to %s; give each its own file", shown)
  elseif earlier then
    earlier.owner:close()
  end

  if remote then
    remote:fetch(saved_bytes ~= nil)
  end
  local found, is_own = inspect(path, layout)
  local overwrite = layout.overwrite or owner.options.overwrite
  local may_replace = overwrite or is_own and (saved_bytes or owner._state.autoresume)
  if found > 0 and not may_replace then
    local advice = "give this run another name, or set overwrite = true"
    if remote then
      remote:close()
    end
    errors.fail("%s logger: %s holds the log of another run; %s", owner.class_name, shown, advice)
  end

  self.resumed = is_own and saved_bytes ~= nil and saved_bytes > 0 and found >= saved_bytes
  if is_own and found > 0 and found < (saved_bytes or 0) then
    keep_earlier(owner, path, "is shorter than it was at the checkpoint", remote)
  elseif found > #layout.header and not (self.resumed or overwrite) then
    keep_earlier(owner, path, "has entries, but the run has no checkpoint to go on from", remote)
  end

  self.owner, self.path, self.outbox = owner, path, native.open_log_file(path)
  self.found_bytes, self.bytes, self.untouched = found, self.resumed and saved_bytes or 0, true
  self.flushed_step, self.remote = 0, remote
  open_files[path] = self
  if not self.resumed then
    self:append(layout.header)
  end
end

---@param taken boolean
---@param failure? string
---@return boolean taken
function LogFile:_check(taken, failure)
  if failure then
    self.owner:_warn(
      "write",
      "%s; training goes on, and writing is tried again each second",
      failure
    )
  elseif not taken then
    self.owner:_warn(
      "write",
      "%s cannot be written fast enough; training goes on, and entries may be lost",
      self.path
    )
  end
  return taken
end

function LogFile:_note_change()
  if self.remote then
    self.remote.is_stale = true
  end
end

---@param data string
---@return boolean taken If not, none of it was.
function LogFile:append(data)
  if self.untouched then
    self.untouched = false
    self.outbox:post("cut", nil, self.bytes)
  end
  local taken, failure = self.outbox:post("append", data)
  if taken then
    self.bytes, self.is_dirty = self.bytes + #data, true
    self:_note_change()
  end
  return taken and not failure or self:_check(taken, failure)
end

---Gives a CSV file another header, and keeps `rows` rows.
---@param header string
---@param rows integer
---@return boolean taken
function LogFile:retitle(header, rows)
  self.untouched = false
  self:_note_change()
  return self:_check(self.outbox:post("retitle", header, rows))
end

---Starts a write, if flush_interval steps have passed since the last.
---@param step integer
function LogFile:pace(step)
  if step - self.flushed_step >= self.owner.options.flush_interval then
    self.flushed_step = step
    self.outbox:flush(0)
  end
  if self.remote then
    self.remote:pace()
  end
end

---Waits until all is written. A disk that has missed one deadline is not waited for again until it
---has caught up.
function LogFile:_drain()
  local done, failure = self.outbox:flush(self.is_late and 0 or WAIT_SECONDS)
  self.is_late = not done and (self.is_late or not failure)
  self:_check(done, failure)
end

function LogFile:flush()
  self:_drain()
  if self.remote then
    self.remote:flush()
  end
end

---Waits until all is on the disk, and starts any upload.
---@return integer bytes
function LogFile:sync()
  if self.is_dirty then
    self.is_dirty = false
    self.outbox:post("sync")
  end
  self:_drain()
  if self.remote then
    self.remote:send()
  end
  return self.bytes
end

function LogFile:close()
  self:_drain()
  self.outbox:close(0)
  if self.remote then
    self.remote:close()
  end
  if open_files[self.path] == self then
    open_files[self.path] = nil
  end
end

return LogFile
