---A log that belongs in a store. An object cannot be appended to, so the log is written to a file in
---the cache, which is sent whole from time to time.
local Store = require("etude.store")
local address = require("etude.store.address")
local class = require("etude.class")
local native = require("etude.native")
local published = require("etude.data.published")

local INTERVAL_SECONDS, UPLOAD_SECONDS = 30, 600

---@type table<etude.RemoteLog, boolean>
local open_logs = setmetatable({}, { __mode = "k" })

---@class etude.RemoteLog: etude.Object
---@field path string Of the file.
---@field address string
---@field is_stale? boolean The file has what no upload is sure to have.
---@field private _owner etude.Destination
---@field private _store etude.Store
---@field private _name string
---@field private _due number
---@field private _uploads etude.Errand[] That have not been finished, oldest first.
---@overload fun(owner: etude.Destination, url: string): etude.RemoteLog
local RemoteLog = class.new("RemoteLog")

---@param owner etude.Destination
---@param url string
function RemoteLog:init(owner, url)
  local folder, name = address.split(url)
  self._owner, self._store, self._name, self._uploads = owner, Store(folder), name, {}
  self._store:_refuse_web("take a log")
  self._due, self.address = native.functions.now() + INTERVAL_SECONDS, address.shown(url)
  local key = native.hash_text(self._store._place .. "/" .. name)
  self.path = ("%s/logs/%016x"):format(published.default_cache(), key)
  open_logs[self] = true
end

---@return etude.Errand[]
function RemoteLog.uploads_under_way()
  local uploads = {}
  for log in pairs(open_logs) do
    uploads[#uploads + 1] = log._uploads[#log._uploads]
  end
  return uploads
end

---Makes the file what the store has. A run that was killed may have left more of it here.
---@param resumes boolean
function RemoteLog:fetch(resumes)
  local fetched = self.path .. ".fetched"
  local found = self._store:download(self._name, fetched)
  if resumes and native.log_file_bytes(self.path) > native.log_file_bytes(fetched) then
    self.is_stale = true
    os.remove(fetched)
  elseif found then
    assert(os.rename(fetched, self.path))
  else
    os.remove(self.path)
  end
end

---Puts a copy of the file beside the log.
---@return string address
function RemoteLog:keep_earlier()
  local stem, count = self._name:gsub("tfevents", "events") .. ".earlier-", 1
  while self._store:read(stem .. count, { bytes = 1 }) do
    count = count + 1
  end
  self._store:upload(stem .. count, self.path)
  return ("%s/%s%d"):format(self._store.address, stem, count)
end

---@private
---@param seconds number How long to wait for each.
function RemoteLog:_collect(seconds)
  while self._uploads[1] and self._uploads[1]:is_settled(seconds) do
    local failure = table.remove(self._uploads, 1):finish()
    if failure then
      self.is_stale = true
      self._owner:_warn("upload", "%s; training goes on, and it is sent again later", failure)
    end
  end
end

---@private
function RemoteLog:_upload()
  local steps, last = { { name = self._name, path = self.path } }, self._uploads[#self._uploads]
  table.insert(self._uploads, self._store:_start(steps, { last }, UPLOAD_SECONDS))
  self._due = native.functions.now() + INTERVAL_SECONDS
end

---Starts an upload if one is due. The file may lack the newest entries.
function RemoteLog:pace()
  self:_collect(0)
  if self.is_stale and not self._uploads[1] and native.functions.now() >= self._due then
    self:_upload()
  end
end

---Starts an upload of a file that is complete. One that waits its turn will send it as it is then.
function RemoteLog:send()
  self:_collect(0)
  if self.is_stale and #self._uploads < 2 then
    self:_upload()
  end
  self.is_stale = false
end

---Sends it and waits, but no longer than the store's timeout for each upload.
function RemoteLog:flush()
  self:send()
  self:_collect(self._store.timeout)
end

function RemoteLog:close()
  self:flush()
  while self._uploads[1] do
    self.is_stale = true
    table.remove(self._uploads):cancel()
  end
  if self.is_stale then
    self._owner:_warn("kept", "%s has not all arrived; it is kept as %s", self.address, self.path)
  else
    os.remove(self.path)
  end
  open_logs[self] = nil
end

return RemoteLog
