---Keeps other processes out of a folder of checkpoints.
---
---Within one Lua state the lock is shared, since a trainer whose fit has failed holds it until it is
---closed or collected, and must not shut out its successor.
local errors = require("etude.errors")
local native = require("etude.native")

local lock = {}

---@class etude.FolderLock
---@field file etude.FileLock
---@field users table<etude.CheckpointFolder, boolean>

---@type table<string, etude.FolderLock>
local held = setmetatable({}, { __mode = "v" })

---@type table<string, boolean>
local warned = {}

---Where the file system has no locks, saving matters more, so the run goes on with a warning.
---@param path string
---@return etude.FileLock?
local function lock_file(path)
  local file, problem = native.lock_file(path)
  if not file then
    collectgarbage() -- the holder may be garbage of our own
    file, problem = native.lock_file(path)
  end
  if problem and not warned[path] then
    warned[path] = true
    errors.warn("%s; the run goes on, so see to it that no other saves in this folder", problem)
  end
  return file
end

---Makes the folder, checks that it can be written, and locks it.
---@param folder string
---@param user etude.CheckpointFolder
---@return etude.FolderLock
function lock.acquire(folder, user)
  local path = folder .. "/.lock"
  local identity = native.prepare_lock(path, folder)
  local shared = held[identity]
  if not shared or next(shared.users) == nil then
    local file = lock_file(path)
      or errors.fail("%s: another run is saving here; stop it, or choose another folder", folder)
    ---@cast file -nil
    shared = { file = file, users = {} }
    held[identity] = shared
  end
  shared.users[user] = true
  return shared
end

---@param shared etude.FolderLock
---@param user etude.CheckpointFolder
function lock.release(shared, user)
  shared.users[user] = nil
  if next(shared.users) == nil then
    shared.file:close()
  end
end

return lock
