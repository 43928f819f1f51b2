---@meta
---The bindings in lua/bindings/logging.c and logging_formats.c.

---@class etude.native
local native = {}

---A bounded queue that a thread of its own delivers. Once closed, it takes nothing.
---@class etude.Outbox
local Outbox = {}

---@param kind "append"|"cut"|"sync"|"retitle"|"request"|"store"|"copy"
---@param data? string
---@param number? integer
---@return boolean taken
---@return string? failure The first that there has been.
function Outbox:post(kind, data, number) end

---@param seconds number 0 starts the delivery, and does not wait.
---@return boolean delivered
---@return string? failure
function Outbox:flush(seconds) end

---@return string? replies Nil while any message is undelivered.
function Outbox:take_replies() end

---@param seconds? number How long to wait for what is undelivered.
function Outbox:close(seconds) end

---@param path string
---@return etude.Outbox
function native.open_log_file(path) end

---See engine/logging/attachments.h.
---@return etude.Outbox
function native.open_attachments() end

---See engine/logging/http.h.
---@return etude.Outbox
function native.open_http() end

---@param path string
---@return integer bytes 0 unless it is a regular file.
function native.log_file_bytes(path) end

---Decimal text that reads back as the same number, or nan, inf or -inf.
---@param value number
---@return string
function native.log_number(value) end

---@param values table
---@return string[]? names In the order of their bytes. Nil if a key is no string.
function native.log_names(values) end

---Joins `before .. labels[name] .. number .. after` for all names, in the order of their bytes.
---@param values table
---@param labels table<string, string>
---@param before string
---@param after string
---@param binary? boolean Numbers are little-endian float32 instead of text.
---@return string? joined Nil unless there are only a few numbers, all finite and of ordinary size.
function native.log_join(values, labels, before, after, binary) end

---@param data string
---@return integer
function native.log_crc32(data) end

---@param data string
---@return integer
function native.log_crc32c(data) end

---@param data string
---@return string hexadecimal
function native.log_md5(data) end

---@param data string
---@return string zlib_stream
function native.log_deflate(data) end

---@param x etude.Tensor
---@return string bytes
function native.log_elements(x) end

---@return number seconds Since 1970.
function native.log_date() end
