---The transaction log that `wandb sync` replays: LevelDB's log format around the messages of
---wandb_internal.proto, whose field numbers these are.
local native = require("etude.native")
local protobuf = require("etude.logging.protobuf")
local text = require("etude.logging.text")

local records = {}

local BLOCK_BYTES, CHUNK_HEADER_BYTES = 32768, 7
local FULL, FIRST, MIDDLE, LAST = 1, 2, 3, 4

local RECORD = { history = 2, config = 5, files = 6, artifact = 8, run = 17, exit = 18 }
local RUN = { id = 1, entity = 2, project = 3, group = 6, job_type = 7, name = 8, notes = 9 }
local RUN_TAGS, RUN_START = 10, 17
local ITEM = { key = 1, value_json = 16 }
local HISTORY = { item = 1, step = 2 }
local ARTIFACT = {
  run_id = 1,
  type = 4,
  name = 5,
  digest = 6,
  aliases = 11,
  manifest = 12,
  finalize = 14,
  client_id = 15,
  sequence_client_id = 16,
}
local MANIFEST = { version = 1, storage_policy = 2, storage_policy_config = 3, contents = 4 }
local ENTRY = { path = 1, digest = 2, size = 4, local_path = 6 }
local ONLY = 1 -- the number of a message's one field that is used here

local bytes, integer = protobuf.bytes, protobuf.integer

records.HEADER = ":W&B\225\190\0"
records.NON_FINITE = { nan = "NaN", inf = "Infinity", ["-inf"] = "-Infinity" }

---Cuts a record into chunks, none of which crosses the end of a block.
---@param record string
---@param offset integer Where in the file it goes.
---@return string
function records.framed(record, offset)
  local parts, done = {}, 0
  repeat
    local left = BLOCK_BYTES - offset % BLOCK_BYTES
    local padding = left < CHUNK_HEADER_BYTES and left or 0
    local data =
      record:sub(done + 1, done + (padding > 0 and BLOCK_BYTES or left) - CHUNK_HEADER_BYTES)
    local is_last = done + #data == #record
    local kind = #parts == 0 and (is_last and FULL or FIRST) or (is_last and LAST or MIDDLE)
    local checked = string.char(kind) .. data
    parts[#parts + 1] = ("\0"):rep(padding)
      .. string.pack("<I4I2", native.log_crc32(checked), #data)
      .. checked
    done, offset = done + #data, offset + #parts[#parts]
  until is_last
  return table.concat(parts)
end

---All of an item that comes before its value, by the name and the value's length.
local item_starts = text.remembered(function(name)
  return text.remembered(function(length)
    local value = bytes(ITEM.value_json, (" "):rep(length))
    return bytes(HISTORY.item, bytes(ITEM.key, text.valid(name)), value):sub(1, -length - 1)
  end)
end)

---@param given table<string, string> Values in JSON.
---@return string
local function items(given)
  local names, parts = text.names(given), {}
  for index = 1, #names do
    local value = given[names[index]]
    parts[2 * index - 1], parts[2 * index] = item_starts[names[index]][#value], value
  end
  return table.concat(parts)
end

---@param run table<string, any> The fields of RUN, and `tags`.
---@return string
function records.run(run)
  local parts = {}
  for _, field in ipairs((text.names(RUN))) do
    parts[#parts + 1] = run[field] and bytes(RUN[field], text.of(run[field]))
  end
  for _, tag in ipairs(run.tags) do
    parts[#parts + 1] = bytes(RUN_TAGS, text.valid(tag))
  end
  return bytes(RECORD.run, table.concat(parts), bytes(RUN_START, integer(ONLY, os.time())))
end

---@param values table<string, string> In JSON.
---@return string
function records.config(values)
  return bytes(RECORD.config, items(values))
end

---@param step integer
---@param values table<string, string> In JSON.
---@return string
function records.history(step, values)
  return bytes(RECORD.history, items(values) .. bytes(HISTORY.step, integer(ONLY, step)))
end

---@param path string Within the run's folder `files`.
---@return string
function records.file(path)
  return bytes(RECORD.files, bytes(ONLY, bytes(ONLY, path)))
end

---@param run_id string
---@param file { name: string, path: string, bytes: integer, md5: string }
---@return string
function records.artifact(run_id, file)
  local digest = text.base64((file.md5:gsub("..", function(pair)
    return string.char(tonumber(pair, 16))
  end)))
  local base_name = text.file_name(file.name:match("[^/]*$"))
  local name = file.name:gsub("[^A-Za-z0-9_.-]", "."):sub(-128)
  local entry = {
    bytes(ENTRY.path, base_name),
    bytes(ENTRY.digest, digest),
    integer(ENTRY.size, file.bytes),
    bytes(ENTRY.local_path, text.valid(file.path)),
  }
  local manifest = {
    integer(MANIFEST.version, 1),
    bytes(MANIFEST.storage_policy, "wandb-storage-policy-v1"),
    bytes(MANIFEST.storage_policy_config, bytes(1, "storageLayout"), bytes(2, '"V2"')),
    bytes(MANIFEST.contents, table.concat(entry)),
  }
  return bytes(
    RECORD.artifact,
    bytes(ARTIFACT.run_id, run_id),
    bytes(ARTIFACT.type, base_name:find("%.safetensors$") and "model" or "file"),
    bytes(ARTIFACT.name, name),
    bytes(
      ARTIFACT.digest,
      native.log_md5(("wandb-artifact-manifest-v1\n%s:%s\n"):format(base_name, digest))
    ),
    bytes(ARTIFACT.aliases, "latest"),
    bytes(ARTIFACT.manifest, table.concat(manifest)),
    integer(ARTIFACT.finalize, 1),
    bytes(ARTIFACT.client_id, native.log_md5(run_id .. file.path)),
    bytes(ARTIFACT.sequence_client_id, native.log_md5(run_id .. name))
  )
end

---@param code integer
---@return string
function records.exit(code)
  return bytes(RECORD.exit, integer(ONLY, code))
end

return records
