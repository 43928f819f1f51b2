---Reads checkpoints that are in a store, by the means of those that are files.
local Store = require("etude.store")
local address = require("etude.store.address")
local errors = require("etude.errors")
local file = require("etude.checkpoints.file")
local native = require("etude.native")

local remote = { LINK_ENDING = ".symlink" }

local LENGTH_BYTES, USUAL_HEADER_BYTES, LARGEST_HEADER_BYTES = 8, 1 << 16, 100000000
local LONGEST_LINK_BYTES = 1024

---@param store etude.Store
---@param name string
---@param bytes integer
---@return table<string, string>? metadata
local function read_metadata(store, name, bytes)
  local start = bytes > LENGTH_BYTES and store:read(name, { bytes = USUAL_HEADER_BYTES }) or ""
  local length = #start > LENGTH_BYTES and string.unpack("<i8", start) or 0
  if length < 1 or length > math.min(bytes - LENGTH_BYTES, LARGEST_HEADER_BYTES) then
    return nil
  end
  local header = start:sub(LENGTH_BYTES + 1, LENGTH_BYTES + length)
  if #header < length then
    header = header .. (store:read(name, { first = #start, bytes = length - #header }) or "")
  end
  local parsed = native.parse_checkpoint_json(header)
  return type(parsed) == "table" and type(parsed.__metadata__) == "table" and parsed.__metadata__
    or nil
end

---Downloads the file, following a link, and gives its path to `read`.
---@generic T
---@param url string
---@param read fun(path: string): T?, string?
---@return T?
---@return string? damage
function remote.with_file(url, read)
  local folder, name = address.split(url)
  local store = Store(folder)
  local copy, path = store:_borrow(name)
  local target = not copy and store:read(name .. remote.LINK_ENDING, { bytes = LONGEST_LINK_BYTES })
  if target then
    name = target:match("^[^\0]*")
    copy, path = store:_borrow(name)
  end
  local _ <close> = copy or errors.fail("%s", path)

  local function renamed(message)
    return (message:gsub(path .. "%f[%D]", { [path] = store.address .. "/" .. name }))
  end
  local done, result, damage = pcall(read, path)
  if not done and type(result) == "table" and type(result.message) == "string" then
    result.message = renamed(result.message)
  end
  if not done then
    error(type(result) == "string" and renamed(result) or result, 0)
  end
  return result, damage and renamed(damage)
end

---Fetches the header alone, unless something seems amiss.
---@param store etude.Store
---@param name string
---@param bytes integer
---@return etude.CheckpointSummary?
---@return string? damage
function remote.summary(store, name, bytes)
  local summary = file.current_summary(read_metadata(store, name, bytes) or {})
  if summary then
    return summary
  end
  return remote.with_file(store.address .. "/" .. name, file.summary)
end

return remote
