---One saver's checkpoints in their folder. The files are the only record: which are kept, and where
---the links point, follows from their summaries, so a kill at any moment leaves nothing to repair.
local address = require("etude.store.address")
local class = require("etude.class")
local errors = require("etude.errors")
local file = require("etude.checkpoints.file")
local lock = require("etude.checkpoints.lock")
local names = require("etude.checkpoints.names")
local native = require("etude.native")
local parts = require("etude.checkpoints.parts")
local tables = require("etude.tables")

local NO_SUCH_FILE = 2

---@class etude.FolderEntry
---@field name string Within the folder.
---@field summary etude.CheckpointSummary

---@class etude.FolderSettings
---@field folder string
---@field filename string
---@field latest_filename string|false
---@field best_filename string|false
---@field num_checkpoints_to_keep integer
---@field timeout number

---@class etude.CheckpointFolder: etude.Object
---@field path string
---@field own etude.FolderEntry[] The run's checkpoints, oldest first.
---@field foreign etude.FolderEntry[] Other runs' checkpoints, under names that this run could use.
---@field damaged table<string, string> What is wrong with each other such file.
---@field has_set_aside? boolean
---@field sequence integer That of the newest save.
---@field writing? { entry: etude.FolderEntry, writer: etude.Writer }
---@field lock? etude.FolderLock
---@overload fun(settings: etude.FolderSettings, run_name: string, best?: etude.BestMetric): etude.CheckpointFolder
local Folder = class.new("CheckpointFolder")

---Opens the folder. It stays locked until it is closed.
---@param settings etude.FolderSettings
---@param run_name string
---@param best? etude.BestMetric
function Folder:init(settings, run_name, best)
  local values = names.of_run(run_name)
  self.settings, self.run_name, self.best = settings, run_name, best
  self.path = address.as_path(names.fill(settings.folder, values)):gsub("(.)/+$", "%1")
  self.latest_link = settings.latest_filename and names.fill(settings.latest_filename, values)
  self.best_link = best and settings.best_filename and names.fill(settings.best_filename, values)
  self.matcher = names.matcher(settings.filename, run_name)
  self.own, self.foreign, self.damaged, self.sequence = {}, {}, {}, 0

  self:_open(select(2, settings.filename:gsub("/", "")))
  table.sort(self.own, function(a, b)
    return a.summary.sequence < b.summary.sequence
  end)
end

---@param depth integer How many levels of folders the file name has.
function Folder:_open(depth)
  self.lock = lock.acquire(self.path, self)
  for user in pairs(self.lock.users) do
    if user.writing then
      user.writing.writer:finish()
    end
  end
  self:_scan("", depth)
end

---@param name string
---@return string
function Folder:path_of(name)
  return self.path .. "/" .. name
end

---@param name string
function Folder:_remove(name)
  local removed, problem, code = os.remove(self:path_of(name))
  if not removed and code ~= NO_SUCH_FILE then
    errors.warn("could not remove %s", problem)
  end
  parts.remove(self:path_of(name))
  -- Folders that the file name made go too, if they are empty.
  local parent = name:match("^(.*)/")
  while parent and os.remove(self:path_of(parent) .. "/") do
    parent = parent:match("^(.*)/")
  end
end

---@param name string
---@param summary? etude.CheckpointSummary
---@param damage? string
function Folder:_classify(name, summary, damage)
  self.damaged[name] = damage
  if summary then
    local list = summary.run_name == self.run_name and self.own or self.foreign
    list[#list + 1] = { name = name, summary = summary }
    self.sequence = math.max(self.sequence, summary.sequence)
  end
end

---@param prefix string
---@param depth integer How many levels of folders the file name has below this one.
function Folder:_scan(prefix, depth)
  local entries = native.folder_entries(self:path_of(prefix))
  for _, base in ipairs(tables.sorted_keys(entries)) do
    local name, kind = prefix .. base, entries[base]
    local meant, owner = name:match("^(.*)%.%d+%-%d+%.part$"), parts.owner_of(base)
    if meant then
      local is_link = meant == self.latest_link or meant == self.best_link
      if is_link or meant == ".lock" or (parts.owner_of(meant) or meant):find(self.matcher) then
        self:_remove(name)
      end
    elseif owner and (prefix .. owner):find(self.matcher) then
      if not (entries[owner] or entries[owner .. ".damaged"]) then
        self:_remove(name)
      end
    elseif kind == "file" and name:find(self.matcher) then
      self:_classify(name, file.summary(self:path_of(name)))
    elseif kind == "folder" and depth > 0 and base ~= "." and base ~= ".." then
      self:_scan(name .. "/", depth - 1)
    end
  end
end

---@param name string
---@param new_name string
function Folder:_rename(name, new_name)
  assert(os.rename(self:path_of(name), self:path_of(new_name)))
end

---Renames a damaged file, so that it is neither tried again nor lost.
---@param name string
---@param damage string
function Folder:set_aside(name, damage)
  local renamed, problem = pcall(self._rename, self, name, name .. ".damaged")
  if not renamed then
    errors.fail("%s; it cannot be set aside: %s", damage, errors.cause(problem))
  end
  self.has_set_aside = true
  errors.warn("%s; it is set aside as %s.damaged", damage, name)
end

---The first file that a run at this batch might write over.
---@param batch integer
---@param owns_later_files boolean
---@return string? name
function Folder:find_conflict(batch, owns_later_files)
  for _, list in ipairs({ self.foreign, owns_later_files and {} or self.own }) do
    for _, entry in ipairs(list) do
      if entry.summary.batch > batch then
        return entry.name
      end
    end
  end
  return tables.sorted_keys(self.damaged)[1]
end

---Leaves the run's later files out of the reckoning: they come from a past that it has left.
---@param batch integer
function Folder:disown_after(batch)
  for index = #self.own, 1, -1 do
    if self.own[index].summary.batch > batch then
      table.remove(self.own, index)
    end
  end
end

---The earliest batch with the best score, in its last save.
---@return etude.FolderEntry?
function Folder:best_entry()
  local found
  for _, entry in ipairs(self.best and self.own or {}) do
    local summary = entry.summary
    local leader = found and found.summary or {}
    local is_repeat = summary.batch == leader.batch and summary.score == leader.score
    if
      summary.metric == self.best.name
      and (is_repeat or self.best:beats(summary.score, leader.score))
    then
      found = entry
    end
  end
  return found
end

---@param link? string|false
---@param entry? etude.FolderEntry
function Folder:_link(link, entry)
  local failure = link and entry and native.replace_link(self:path_of(link), entry.name)
  if failure and not self.warned_of_links then
    self.warned_of_links = true
    errors.warn("%s", failure)
  end
end

---Points the links, and only then deletes what is not to be kept.
function Folder:tidy()
  local own, best, to_keep = self.own, self:best_entry(), self.settings.num_checkpoints_to_keep
  self:_link(self.latest_link, own[#own])
  self:_link(self.best_link, best)

  local newer, next_batch = 0, nil
  for index = #own, 1, -1 do
    local entry = own[index]
    local superseded = entry.summary.batch == next_batch
    newer, next_batch = newer + (superseded and 0 or 1), entry.summary.batch
    if entry ~= best and (superseded or to_keep > 0 and newer > to_keep) then
      self:_remove(table.remove(own, index).name)
    end
  end
end

---@param name string
---@param snapshot etude.Snapshot
---@return etude.Writer
function Folder:_start_writing(name, snapshot)
  return snapshot:write(self:path_of(name), self.settings.timeout)
end

---Starts a write. The one before must have been finished.
---@param entry etude.FolderEntry
---@param snapshot etude.Snapshot
function Folder:write(entry, snapshot)
  local writer = self:_start_writing(entry.name, snapshot)
  self.writing, self.sequence = { entry = entry, writer = writer }, entry.summary.sequence
end

---@param entry etude.FolderEntry
function Folder:_forget_replaced_parts(entry)
  parts.remove(self:path_of(entry.name), entry.summary.parts)
end

---Waits for the write in progress, if any, and raises its failure.
---@return string? name Of the checkpoint that it made.
function Folder:finish()
  local writing = self.writing
  if not writing then
    return nil
  end
  self.writing = nil
  local failure = writing.writer:finish()
  if failure then
    errors.fail("%s", failure)
  end

  for index = #self.own, 1, -1 do
    if self.own[index].name == writing.entry.name then
      table.remove(self.own, index)
    end
  end
  self.own[#self.own + 1] = writing.entry
  self:_forget_replaced_parts(writing.entry)
  self:tidy()
  return writing.entry.name
end

---Finishes the write in progress, with a warning if it fails, and unlocks the folder.
function Folder:close()
  local finished, failure = pcall(self.finish, self)
  if not finished then
    errors.warn("%s", failure)
  end
  if self.lock then
    lock.release(self.lock, self)
    self.lock = nil
  end
end
Folder.__close = Folder.close

return Folder
