---Tokenizes files once, into a token file that is named after all that determines its contents.
local disk = require("etude.disk")
local errors = require("etude.errors")
local native = require("etude.native")
local published = require("etude.data.published")
local tables = require("etude.tables")

local cache = {}

-- Raise it when the same files and options would give other documents.
local READING_VERSION = 2

---@class etude.TokenRequest
---@field paths string[]
---@field tokenizer etude.Tokenizer
---@field folder? string
---@field settings table All else that `write` depends on, as plain data.
---@field literal? boolean
---@field end_id? integer
---@field write fun(writer: etude.TokenWriter): table? Returns plain notes to keep with the tokens.

---@param value any
---@return string
local function spelt(value)
  if type(value) ~= "table" then
    return ("%q"):format(value)
  end
  local parts = {}
  for index, key in ipairs(tables.sorted_keys(value)) do
    parts[index] = ("%s=%s"):format(key, spelt(value[key]))
  end
  return "{" .. table.concat(parts, ",") .. "}"
end

---Sixteen hexadecimal digits that stand for plain data.
---@param value table
---@return string
function cache.digest(value)
  return ("%016x"):format(native.hash_text(spelt(value)))
end

---@param request etude.TokenRequest
---@return string
local function key_of(request)
  local contents = {}
  for index, path in ipairs(request.paths) do
    contents[index] = native.hash_file(path)
  end
  return cache.digest({
    version = READING_VERSION,
    contents = contents,
    tokenizer = request.tokenizer:digest(),
    settings = request.settings,
    literal = request.literal,
    end_id = request.end_id,
  })
end

---A writer that was killed has left its parts, which may be large, without a lock.
---@param folder string
local function remove_abandoned(folder)
  for name, kind in pairs(native.folder_entries(folder)) do
    if kind == "file" and name:find("^%x+%.tokens%.%d+%-%d+%.part$") then
      local opened, lock, problem = pcall(native.lock_file, folder .. "/" .. name)
      local _ <close> = opened and lock or nil
      if opened and lock and not problem then
        os.remove(folder .. "/" .. name)
      end
    end
  end
end

---@param request etude.TokenRequest
---@param folder string
---@param key string
local function build(request, folder, key)
  local path = ("%s/%s.tokens"):format(folder, key)
  local opened, writer =
    pcall(native.open_token_writer, path, request.tokenizer, request.literal, request.end_id)
  if not opened then
    error(writer .. "; the option cache names another folder for tokens", 0)
  end
  local _ <close> = writer
  remove_abandoned(folder)
  local notes = request.write(writer)
  if key_of(request) ~= key then
    errors.fail("%s changed while it was being read", table.concat(request.paths, " or "))
  end
  writer:commit(native.write_checkpoint_json(notes or {}))
end

---@param request etude.TokenRequest
---@return etude.TokenFile
---@return table notes
function cache.open(request)
  local folder, key =
    disk.unless_empty(request.folder) or published.default_cache() .. "/tokens", key_of(request)
  local path = ("%s/%s.tokens"):format(folder, key)
  local exists = disk.is_file(path)
  local file = exists and native.open_token_file(path)
  if not file then
    if exists then
      errors.warn("%s is damaged, so the text is tokenized again", path)
    end
    build(request, folder, key)
    file = native.open_token_file(path) or errors.fail("%s was damaged as it was written", path)
  end
  ---@cast file etude.TokenFile
  return file, (native.parse_checkpoint_json(file:facts().notes))
end

return cache
