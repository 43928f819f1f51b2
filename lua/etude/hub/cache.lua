---One model's part of the cache that is shared with huggingface_hub:
---
---    blobs/ETAG                 the contents
---    snapshots/COMMIT/NAME      a link to them
---    refs/REVISION              the commit that a branch or tag was last seen at
---    .no_exist/COMMIT/NAME      an empty mark for a file that the commit lacks
local class = require("etude.class")
local disk = require("etude.disk")
local errors = require("etude.errors")
local native = require("etude.native")
local settings = require("etude.hub.settings")

local LOCK_SECONDS, LOCK_POLL_SECONDS = 3600, 0.1

---@class etude.hub.Cache: etude.Object
---@field folder string
---@field lock_folder string
---@overload fun(model: string): etude.hub.Cache
local Cache = class.new("HubCache")

---@param revision any
---@return boolean
function Cache.is_commit(revision)
  return type(revision) == "string" and #revision == 40 and not revision:find("[^0-9a-f]")
end

---@param path string
local function prepare(path)
  local failure = native.prepare_file(path)
  if failure then
    errors.fail("cannot write to the model cache, which HF_HOME can move: %s", failure)
  end
end

---@param model string
function Cache:init(model)
  local root, name = settings.cache(), "models--" .. model:gsub("/", "--")
  self.folder, self.lock_folder = root .. "/" .. name, root .. "/.locks/" .. name
end

---@param revision string
---@return string?
function Cache:commit_of(revision)
  if Cache.is_commit(revision) then
    return revision
  end
  local file <close> = io.open(self.folder .. "/refs/" .. revision, "rb")
  local commit = file and (file:read(100) or ""):match("%x+")
  return Cache.is_commit(commit) and commit or nil
end

---@param commit string
---@return string
function Cache:snapshot(commit)
  return self.folder .. "/snapshots/" .. commit
end

---@param commit? string
---@param name string
---@return string? path
function Cache:find(commit, name)
  local path = commit and self:snapshot(commit) .. "/" .. name
  return path and disk.size_of(path) and path or nil
end

---A cache that cannot be written still serves what it has, so these notes may fail.
---@param path string
---@param contents string
local function note(path, contents)
  if not native.prepare_file(path) then
    native.write_whole_file(path, contents)
  end
end

---@param revision string
---@param commit string
function Cache:note_commit(revision, commit)
  if not Cache.is_commit(revision) and self:commit_of(revision) ~= commit then
    note(self.folder .. "/refs/" .. revision, commit)
  end
end

---@param commit string
---@param name string
function Cache:note_absent(commit, name)
  note(("%s/.no_exist/%s/%s"):format(self.folder, commit, name), "")
end

---@param commit? string
---@param name string
---@return boolean
function Cache:is_absent(commit, name)
  return commit and disk.size_of(("%s/.no_exist/%s/%s"):format(self.folder, commit, name)) ~= nil
    or false
end

---@param etag string
---@return etude.FileLock
function Cache:_lock(etag)
  local path = ("%s/%s.lock"):format(self.lock_folder, etag)
  prepare(path)
  local deadline = native.functions.now() + LOCK_SECONDS
  local lock = native.lock_file(path)
  while not lock do
    if native.functions.now() > deadline then
      errors.fail("another download has held %s for %d seconds", path, LOCK_SECONDS)
    end
    native.pause(LOCK_POLL_SECONDS)
    lock = native.lock_file(path)
  end
  return lock
end

---@param from string
---@param to string
local function move(from, to)
  local moved, failure = os.rename(from, to)
  if not moved then
    errors.fail("cannot write to the model cache: %s", failure)
  end
end

---Adds a file to its snapshot. `fetch` is called only if no process has stored these contents.
---@param name string
---@param facts etude.hub.Facts
---@param fetch fun(partial: string) Completes and checks that file.
---@return string path
function Cache:store(name, facts, fetch)
  local blob = self.folder .. "/blobs/" .. facts.etag
  local path = self:snapshot(facts.commit) .. "/" .. name
  local _ <close> = self:_lock(facts.etag)
  if disk.size_of(path) == facts.bytes then
    return path
  elseif disk.size_of(blob) ~= facts.bytes then
    prepare(blob)
    fetch(blob .. ".incomplete")
    move(blob .. ".incomplete", blob)
  end

  prepare(path)
  local depth = select(2, name:gsub("/", "")) + 2
  if native.replace_link(path, ("../"):rep(depth) .. "blobs/" .. facts.etag) then
    move(blob, path) -- this file system has no links
  end
  return path
end

return Cache
