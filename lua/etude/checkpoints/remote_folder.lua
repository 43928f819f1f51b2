---One saver's checkpoints in a bucket. That has no links, so a link is a small object that holds a
---name, and it has no locks. All writing is done in the background, in order.
local Folder = require("etude.checkpoints.folder")
local RemoteLog = require("etude.logging.remote_log")
local Store = require("etude.store")
local class = require("etude.class")
local errors = require("etude.errors")
local remote = require("etude.checkpoints.remote")
local tables = require("etude.tables")

local PROBE = ".writable"

---@class etude.RemoteCheckpointFolder: etude.CheckpointFolder
---@field store etude.Store
---@field steps etude.ErrandStep[] What tidying has yet to start.
---@field tidying? etude.Errand
local RemoteFolder = class.new("RemoteCheckpointFolder", Folder)

---@param depth integer
function RemoteFolder:_open(depth)
  self.store, self.steps = Store(self.path), {}
  self.path = self.store.address
  self.store:_refuse_web("take checkpoints")
  local failure = self.store:_start({ { name = PROBE, data = "" } }):finish()
  if failure then
    errors.fail("checkpoints cannot be saved in this folder: %s", failure)
  end
  self.store:_start({ { name = PROBE } }):finish() -- a key that may not delete can still save

  local found = self.store:list(depth)
  for _, name in ipairs(tables.sorted_keys(found)) do
    if name:find(self.matcher) then
      self:_classify(name, remote.summary(self.store, name, found[name]))
    end
  end
end

---@param name string
function RemoteFolder:_remove(name)
  table.insert(self.steps, { name = name })
end

---@param link? string|false
---@param entry? etude.FolderEntry
function RemoteFolder:_link(link, entry)
  if link and entry then
    table.insert(self.steps, { name = link .. remote.LINK_ENDING, data = entry.name })
  end
end

---@param name string
---@param new_name string
function RemoteFolder:_rename(name, new_name)
  local file <close>, path = self.store:_borrow(name)
  assert(file, path)
  self.store:upload(new_name, path)
  self.store:remove(name)
end

function RemoteFolder._forget_replaced_parts() end

function RemoteFolder:_finish_tidying()
  local failure = self.tidying and self.tidying:finish()
  self.tidying = nil
  if failure then
    errors.warn("the checkpoint is saved, but its links or older ones are not seen to: %s", failure)
  end
end

function RemoteFolder:tidy()
  self:_finish_tidying()
  Folder.tidy(self)
  self.tidying = self.store:_start(self.steps, {}, self.settings.timeout)
  self.steps = {}
end

---A run that resumes needs its logs as they were, so those go first.
---@param name string
---@param snapshot etude.Snapshot
---@return etude.Errand
function RemoteFolder:_start_writing(name, snapshot)
  local earlier = RemoteLog.uploads_under_way()
  earlier[#earlier + 1] = self.tidying
  return self.store:_start({ { name = name, snapshot = snapshot } }, earlier, self.settings.timeout)
end

function RemoteFolder:close()
  Folder.close(self)
  self:_finish_tidying()
end
RemoteFolder.__close = RemoteFolder.close

return RemoteFolder
