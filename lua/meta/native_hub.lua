---@meta
---The bindings in lua/bindings/hub.c.

---@class etude.native
local native = {}

---@class etude.HttpAnswer
---@field status integer 0 if there was none.
---@field header_lines string
---@field redirect? string A whole address.
---@field problem? string How the network failed.

---One request, which follows no redirect. See engine/data/download_exchange.h.
---@param url string
---@param token? string
---@param timeout_seconds number
---@param silence_seconds number
---@param path? string The file to continue. Without one, only the headers are asked for.
---@param bytes? integer The size of the whole file.
---@param progress? fun(bytes_held: integer)
---@return etude.HttpAnswer? answer
---@return string? failure What trying again cannot mend.
function native.http_exchange(
  url,
  token,
  timeout_seconds,
  silence_seconds,
  path,
  bytes,
  progress
)
end

---@param path string
---@param kind "md5"|"sha1"|"sha256"
---@param prefix? string Hashed first, with a zero byte after it.
---@return string hexadecimal
function native.file_digest(path, kind, prefix) end

---Makes missing folders, and checks that a file can be made at `path`.
---@param path string
---@return string? failure
function native.prepare_file(path) end

---@param seconds number
function native.pause(seconds) end
