---Sends what a recipe writes to a scratch folder, and lets it read that back under the names that it
---chose. It keeps an ordinary recipe off the user's files, and is no sandbox.
local CheckpointSaver = require("etude.callbacks.checkpoint_saver")
local Tokenizer = require("etude.tokenizer")
local class = require("etude.class")
local etude = require("etude")
local files = require("etude.cli.compare.files")
local formats = require("etude.serving.formats")
local names = require("etude.checkpoints.names")
local native = require("etude.native")

---Which argument of each is the path.
local WRITERS = { save = 2, save_image = 2, save_model = 1 }

local NO_SUCH_FILE = 2

---@class etude.cli.Diversion: etude.Object
---@field root string
---@field taken table<string, "file"|"tree"> By the place in the scratch folder.
---@field exempt table<string, boolean>
---@field places table<string, string> Keeps alive the paths that bindings were given.
---@overload fun(root: string): etude.cli.Diversion
local Diversion = class.new("Diversion")

---@param root string
function Diversion:init(root)
  self.root, self.taken, self.exempt, self.places = root, {}, {}, {}
end

---@param path any
---@return string? place Nothing for a path that stays as it is.
function Diversion:place_of(path)
  if type(path) ~= "string" or path == "" or self.exempt[path] then
    return nil
  elseif
    path:sub(1, #self.root) == self.root or path:find("^/dev/") and not path:find("^/dev/shm/")
  then
    return nil
  end
  local parts = { self.root, path:find("^/") and "absolute" or "relative" }
  for part in path:gmatch("[^/]+") do
    if part ~= "." then
      parts[#parts + 1] = part == ".." and "%parent" or part
    end
  end
  return table.concat(parts, "/")
end

---@param path any
---@param kind "file"|"tree" In a tree, what the run has not written is read from the real place.
---@return any path The one to write to.
function Diversion:divert(path, kind)
  local place = self:place_of(path)
  if place then
    self.taken[place] = kind
    native.prepare_file(place)
  end
  return place or path
end

---@param path any
---@return any path The one to read from.
function Diversion:follow(path)
  local place = next(self.taken) and self:place_of(path)
  local above = place
  while above and not self.taken[above] do
    above = above:match("^(.*)/")
  end
  if place and (self.taken[place] == "file" or above and files.exists(place)) then
    self.places[path] = self.places[path] or place
    return self.places[path]
  end
  return path
end

---Diverts a file that is changed rather than made anew, so it starts as a copy.
---@param path any
---@return any path
function Diversion:divert_copy(path)
  local contents = self:place_of(path) and self:follow(path) == path and files.read(path)
  local place = self:divert(path, "file")
  if contents then
    native.write_whole_file(place, contents)
  end
  return place
end

---Etude's own writes, such as those to the cache of downloads, are meant to last.
---@return boolean
local function is_called_by_etude()
  local caller = not debug.getinfo(2, "t").istailcall and debug.getinfo(3, "S")
  return caller and caller.short_src:find("^%[etude%] ") ~= nil
end

-- luacheck: push ignore 122
---@diagnostic disable: duplicate-set-field

function Diversion:replace_io()
  local open, output = io.open, io.output
  function io.open(path, mode)
    if type(mode) ~= "string" or not mode:find("[wa+]") or is_called_by_etude() then
      return open(self:follow(path), mode)
    end
    return open(mode:find("^r") and self:divert_copy(path) or self:divert(path, "file"), mode)
  end
  function io.output(file)
    return output(self:divert(file, "file"))
  end
  for _, name in ipairs({ "lines", "input" }) do
    local read = io[name]
    io[name] = function(path, ...)
      return read(self:follow(path), ...)
    end
  end
end

function Diversion:replace_os()
  local remove, rename, tmpname = os.remove, os.rename, os.tmpname
  function os.remove(path)
    if is_called_by_etude() or not self:place_of(path) then
      return remove(path)
    elseif not files.exists(self:follow(path)) then
      return nil, path .. ": No such file or directory", NO_SUCH_FILE
    end
    remove(self:divert(path, "file"))
    return true
  end
  function os.rename(from, to)
    if is_called_by_etude() then
      return rename(from, to)
    end
    return rename(self:divert_copy(from), self:divert(to, "tree"))
  end
  function os.tmpname()
    local path = tmpname()
    self.exempt[path] = true
    return path
  end
end

-- luacheck: pop

function Diversion:replace_writers()
  for name, position in pairs(WRITERS) do
    local write = etude[name]
    etude[name] = native.keeping_caller(function(...)
      local arguments = table.pack(...)
      arguments[position] = self:divert(arguments[position], "tree")
      return write(table.unpack(arguments, 1, arguments.n))
    end)
  end

  for _, format in pairs(formats) do -- behind both etude.export and ExportForInference
    for name, act in pairs(format) do
      format[name] = function(path, ...)
        return act(self:divert(path, "tree"), ...)
      end
    end
  end

  local save_tokenizer, open_folder = Tokenizer.save, CheckpointSaver.open_folder
  function Tokenizer.save(tokenizer, folder)
    return save_tokenizer(tokenizer, self:divert(folder, "tree"))
  end
  function CheckpointSaver.open_folder(saver, state)
    local folder = names.fill(saver.options.folder, names.of_run(state.run_name))
    saver.options.folder = self:divert(folder, "tree"):gsub("[{}]", "%0%0")
    return open_folder(saver, state)
  end
end

---Lasts until the process ends.
function Diversion:start()
  self:replace_io()
  self:replace_os()
  self:replace_writers()
  native.follow_paths(function(path)
    return self:follow(path)
  end)
end

return Diversion
