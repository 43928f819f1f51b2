---A checkpoint as a file: sealed safetensors, with a version, a summary and the state's tree in its
---metadata. The readers return damage as a message, and raise any other failure.
local address = require("etude.store.address")
local errors = require("etude.errors")
local native = require("etude.native")
local parts = require("etude.checkpoints.parts")
local tensors = require("etude.checkpoints.tensors")
local tree = require("etude.checkpoints.tree")

local file = { VERSION = 2 }

---Version 2 added parts. A file without any keeps to this one, which more releases can read.
local WHOLE_VERSION = 1

local VERSION_KEY, SUMMARY_KEY, STATE_KEY = "etude.version", "etude.summary", "etude.state"

---What the keeper of a folder needs to know without loading the state.
---@class etude.CheckpointSummary
---@field run_name string
---@field epoch integer
---@field batch integer
---@field sequence integer Orders the saves in a folder, even where the clock has been reset.
---@field weights_only boolean
---@field metric? string
---@field score? number The metric's value for these weights.
---@field launch? string See etude.TrainerDefaults.
---@field parts? string Their token, if it has any.

local SUMMARY_TYPES = {
  run_name = { string = true },
  epoch = { integer = true },
  batch = { integer = true },
  sequence = { integer = true },
  weights_only = { boolean = true },
  metric = { string = true, ["nil"] = true },
  score = { integer = true, float = true, ["nil"] = true },
}

---@param model etude.Module
---@return table<string, boolean>
function file.buffers_of(model)
  local is_buffer = {}
  for name in model:named_buffers() do
    is_buffer[name] = true
  end
  return is_buffer
end

---@param root table
---@param is_buffer table<string, boolean> By name in the model. These may be masks.
---@return string state
---@return etude.NamedTensor[] named
function file.encode(root, is_buffer)
  local state, named = tree.encode(root)
  for _, item in ipairs(named) do
    local weight = item.name:match("^model/(.*)")
    item.allowed = weight and (is_buffer[weight] and "mask" or "finite")
  end
  return state, named
end

---@param summary etude.CheckpointSummary
---@param state string
---@param listed? string The names of its parts, with slashes between them.
---@return string[] # Keys and values in turn.
function file.metadata(summary, state, listed)
  local version = tostring(listed and file.VERSION or WHOLE_VERSION)
  local metadata = { VERSION_KEY, version, SUMMARY_KEY, (tree.encode(summary)), STATE_KEY, state }
  return listed and table.move({ parts.KEY, listed }, 1, 2, #metadata + 1, metadata) or metadata
end

---Copies the state out of the run.
---@param path string For messages.
---@param root table
---@param summary etude.CheckpointSummary
---@param is_buffer table<string, boolean>
---@return etude.Snapshot
function file.snapshot(path, root, summary, is_buffer)
  local state, named = file.encode(root, is_buffer)
  return native.snapshot_tensors(path, named, file.metadata(summary, state))
end

---Whether a file claims to be a checkpoint. Any one key will do, since another may be damaged.
---@param metadata table<string, string>
---@return boolean
function file.is_checkpoint(metadata)
  return (metadata[VERSION_KEY] or metadata[SUMMARY_KEY] or metadata[STATE_KEY]) ~= nil
end

---@param path string
---@param problem string
---@return nil
---@return string
local function damaged(path, problem)
  return nil, ("%s: the checkpoint is damaged: %s"):format(path, problem)
end

---@param text any
---@return etude.CheckpointSummary?
local function decode_summary(text)
  local summary = tree.decode(type(text) == "string" and text or "", function() end) or {}
  for name, types in pairs(SUMMARY_TYPES) do
    if not types[math.type(summary[name] or false) or type(summary[name])] then
      return nil
    end
  end
  return summary
end

---@param metadata table<string, any>
---@return etude.CheckpointSummary? summary Nil unless it is sound, and has no parts.
function file.current_summary(metadata)
  return metadata[VERSION_KEY] == tostring(WHOLE_VERSION) and decode_summary(metadata[SUMMARY_KEY])
    or nil
end

---@param opened etude.Safetensors
---@param metadata table<string, string>
---@param path string
---@return etude.CheckpointSummary?
---@return string? damage
local function read_summary(opened, metadata, path)
  local version = tonumber((metadata[VERSION_KEY] or ""):match("^%d+$") or "0")
  if version > file.VERSION then
    local _, damage = opened:verify()
    if damage then
      return nil, damage
    end
    local refusal = "%s: the checkpoint has format %s, and this Etude reads up to %d; upgrade Etude"
    errors.fail(refusal, path, version, file.VERSION)
  elseif version < 1 then
    return damaged(path, "it has no format version")
  end

  local summary = decode_summary(metadata[SUMMARY_KEY])
  if not summary then
    return damaged(path, "its summary is malformed")
  end
  return summary
end

---Reads the header alone, so the checksum is not verified.
---@param path string
---@return etude.CheckpointSummary?
---@return string? damage
function file.summary(path)
  local opened <close>, damage = native.open_safetensors(path)
  if not opened then
    return nil, damage
  end
  return read_summary(opened, opened:metadata(), path)
end

---Whether to load a tensor. With "sharded", only this rank's part of it is kept.
---@alias etude.TensorChoice fun(name: string): boolean|"sharded"

---@param opened etude.OpenParts
---@param json string
---@param wanted etude.TensorChoice
---@return table? root
---@return string? problem
local function read_state(opened, json, wanted)
  local unclaimed = {}
  for number, entry in ipairs(opened:entries()) do
    unclaimed[entry.name] = number
  end
  local root, problem = tree.decode(json, function(name)
    local number = unclaimed[name]
    unclaimed[name] = nil
    local choice = number and wanted(name)
    local tensor = choice and opened:read(number)
    if tensor and choice == "sharded" then
      native.shard(tensor)
      native.functions.flush()
    end
    return number and (tensor or true)
  end)
  if root and next(unclaimed) then
    return nil, ("has no place for the tensor '%s'"):format(next(unclaimed))
  end
  return root, problem
end

---@param root table
---@param summary etude.CheckpointSummary
---@return boolean
local function agree(root, summary)
  local timestamp = root.timestamp or {}
  return type(timestamp) == "table"
    and type(root.model or {}) == "table"
    and (timestamp.batch or summary.batch) == summary.batch
    and (timestamp.epoch or summary.epoch) == summary.epoch
end

---Verifies a checkpoint and reads it. A plain safetensors file reads as a model without a summary.
---@param path string Or a URL.
---@param wanted etude.TensorChoice Other tensors are not loaded, and stand as `true`.
---@param given? etude.Safetensors In place of the file, whose path then only names it.
---@return { root: table, summary?: etude.CheckpointSummary, entries?: etude.StoredTensor[] }?
---@return string? damage
function file.read(path, wanted, given)
  local damage
  if not given and address.is_remote(path) then
    return require("etude.checkpoints.remote").with_file(path, function(copy)
      return file.read(copy, wanted)
    end)
  elseif not given then
    given, damage = native.open_safetensors(path)
  end
  local opened <close> = given
  if not opened then
    return nil, damage
  end
  local sealed, mismatch = opened:verify()
  local metadata = opened:metadata()
  if mismatch then
    return nil, mismatch
  elseif not file.is_checkpoint(metadata) then
    return { root = { model = tensors.read_all(opened) } }
  end

  local summary, malformed = read_summary(opened, metadata, path)
  if not summary then
    return nil, malformed
  elseif not sealed then
    return damaged(path, "it has lost its checksum, as it does if another program rewrites it")
  end
  local all <close>, part_damage = parts.open(opened, path)
  if not all then
    return nil, part_damage
  end
  local root, problem = read_state(all, metadata[STATE_KEY] or "", wanted)
  if not root then
    return damaged(path, "its state " .. problem)
  elseif not agree(root, summary) then
    return damaged(path, "its state contradicts its summary")
  end
  return { root = root, summary = summary, entries = all:entries() }
end

---For `read`, to verify a checkpoint without loading any tensor.
---@return boolean
function file.no_tensors()
  return false
end

return file
